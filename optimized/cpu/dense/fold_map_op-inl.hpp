// Most dense ops fold (reduce) each slice once or twice, and then map it element by element. A
// FoldMapOp describes such an op in types. The passes over a Group, the loops over long and short
// rows, and the loop over short columns are all generated from that description.

#if defined(ASSAY_DENSE_FOLD_MAP_OP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_FOLD_MAP_OP_INL
#undef ASSAY_DENSE_FOLD_MAP_OP_INL
#else
#define ASSAY_DENSE_FOLD_MAP_OP_INL
#endif

#include <array>
#include <type_traits>

#include "dense/bands-inl.hpp"
#include "dense/passes-inl.hpp"
#include "dense/pipeline-inl.hpp"
#include "dense/row_by_row-inl.hpp"
#include "dense/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

// A Finish is constructed from the slice length, and post-processes a fold's result, such as a sum
// into a mean.

template <class R>
struct AsFolded {
  explicit AsFolded(std::int64_t /*length*/) {}
  HWY_INLINE Vector<R> operator()(Vector<R> folded) const { return folded; }
};

template <class R>
struct PerElement {
  explicit PerElement(std::int64_t length) : count(static_cast<R>(length)) {}
  HWY_INLINE Vector<R> operator()(Vector<R> sum) const {
    return hn::Div(sum, hn::Set(Tag<R>(), count));
  }

  R count;
};

/// `values` has whole vectors, with one value for each of `slices` slices of `length` elements.
template <template <class> class Finish, class R>
void finish(R* values, std::int64_t slices, std::int64_t length) {
  if constexpr (!std::is_same_v<Finish<R>, AsFolded<R>>) {
    const Tag<R> d;
    const Finish<R> function(length);
    for (std::int64_t i = 0; i < slices; i += kLanes<R>) {
      hn::Store(function(hn::Load(d, values + i)), d, values + i);
    }
  }
}

template <template <class> class Finish, class R>
void finish(const Group& group, SliceValues& stat) {
  finish<Finish>(stat.values<R>(), group.slices(), group.slice_length());
}

/// One fold of a FoldMapOp. Its Term takes the op's inputs from number `kFirst` on, and the result
/// of the stage before.
template <class FoldType, class TermType, template <class> class FinishType = AsFolded,
          int kFirst = 0>
struct FoldStage {
  using Fold = FoldType;
  using Term = TermType;
  template <class R>
  using Finish = FinishType<R>;
  static constexpr int kFirstInput = kFirst;

  /// The op's inputs start at operand `inputs`.
  template <class T, SaveTerms kSave = SaveTerms::No>
  static void run(Group& group, int inputs, const SliceValues* given, SliceValues& result) {
    constexpr const Pass& kPass = kFold<Fold, Term, T, kSave>;
    if constexpr (Fold::kResults == 1) {
      group.fold(kPass, inputs + kFirst, given, &result);
    } else {
      std::array<SliceValues, 2> state;
      group.fold(kPass, inputs + kFirst, given, state.data());
      for (std::int64_t i = 0; i < group.slices(); i += kLanes<T>) {
        put<T>(result, i, Fold::value_of({get<T>(state[0], i), get<T>(state[1], i)}));
      }
    }
    finish<FinishType, Real<T>>(group, result);
  }

  template <class R>
  static void finish_all(R* values, std::int64_t slices, std::int64_t length) {
    finish<FinishType>(values, slices, length);
  }
};

using SumStage = FoldStage<Sum, Element>;
using MeanStage = FoldStage<Sum, Element, PerElement>;

/// Operand 0 is the output, and the inputs follow. MapTerm takes the inputs, or with SaveTerms::Yes
/// the terms of the second stage, and then as many of the latest results as it wants.
template <class MapTerm, class FirstStage, class SecondStage = void,
          SaveTerms kSaveTerms = SaveTerms::No>
struct FoldMapOp {
  static constexpr int kFolds = std::is_void_v<SecondStage> ? 1 : 2;
  static constexpr SaveTerms kSave = kSaveTerms;
  static constexpr bool kSavesTerms = kSave == SaveTerms::Yes;
  using Map = MapTerm;
  using First = FirstStage;
  using Second = std::conditional_t<kFolds == 2, SecondStage, FirstStage>;
  static constexpr bool kComputeBound = Second::Term::kComputeBound || Map::kComputeBound;

  template <class T>
  static void run(Group& group) {
    if constexpr (kLanes<T> > 1 && kFolds == 2 && Map::kInputs == 1) {
      using Short = ShortColumnLoop<FoldMapOp, T>;
      if (group.has_short_columns() && group.slices() >= Short::kWidth) {
        return group.map(Short::kPass, 1, nullptr);
      }
    }
    std::array<SliceValues, kFolds> results;
    First::template run<T>(group, 1, nullptr, results[0]);
    if constexpr (kFolds == 2) Second::template run<T, kSave>(group, 1, results.data(), results[1]);
    group.map(kMap<Map, std::conditional_t<kSavesTerms, Real<T>, T>, T>,
              kSavesTerms ? Group::kSavedTerms : 1, &results[kFolds - Map::kPerSliceValues]);
  }

  template <class T>
  static constexpr Program program() {
    // With one lane there is no memory traffic worth hiding, and no lanes to merge.
    if constexpr (kLanes<T> == 1) {
      return {run<T>};
    } else {
      return {run<T>, run_rows<T>, kSavesTerms};
    }
  }

 private:
  template <class T>
  static void run_rows(const Tile& tile, std::byte* scratch) {
    if constexpr (kComputeBound) {
      using Short = FourRowLoop<FoldMapOp, T>;
      if (tile.length <= Short::kLongestRow) return Short::run(tile, scratch);
    } else if constexpr (kFolds == 1 && Map::kInputs > 0) {
      using Short = RowByRowLoop<FoldMapOp, T>;
      if (tile.length <= Short::kLongestRow && !tile.streams && !tile.prefetches) {
        return Short::run(tile, scratch);
      }
    }
    Pipeline<FoldMapOp, T>::run(tile, scratch);
  }
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
