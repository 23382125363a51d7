// The first pass over a row, which gives its RowTerms. The order of its sums depends only on the
// row's length, so it is the same alone, inside another row's loop, and on several threads.

#if defined(ASSAY_NORMS_MEASURE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_NORMS_MEASURE_INL
#undef ASSAY_NORMS_MEASURE_INL
#else
#define ASSAY_NORMS_MEASURE_INL
#endif

#include <algorithm>
#include <vector>

#include "assay/ops/norm.hpp"
#include "base/parallel.hpp"
#include "norms/blocks-inl.hpp"
#include "norms/moments.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// The portable target has no streaming stores.
template <class T>
inline constexpr bool kCanStream = kLanes<T> > 1;

template <class T>
struct InputRow {
  const T* x;
  const T* grad;  ///< Null in the forward pass.
  RowSums sums;   ///< Around 0.
  RowTerms<Real<T>> terms;
};

template <NormKind kKind, class T>
HWY_INLINE Block<T> normalised(const Block<T>& x, const RowTerms<Real<T>>& terms) {
  using B = Block<T>;
  if constexpr (kKind == NormKind::Rms) return x * B::all(terms.scale);
  return (x - B::all(terms.centre)).times_plus(B::all(terms.scale), B::all(terms.offset));
}

/// For `count` elements that are about to be streamed.
template <class T>
HWY_INLINE void touch_pages_ahead(const T* out, std::int64_t count) {
  constexpr std::int64_t kPerPage = (4 << 10) / sizeof(T);
  for (std::int64_t i = 0; i < count; i += kPerPage) touch_page_ahead(out + i);
}

/// Writes columns [begin, end) of a row. The last block may reach back before `begin`.
template <class T, class WriterAt>
HWY_NOINLINE void write_columns(std::int64_t begin, std::int64_t end, bool streams,
                                const WriterAt& writer_at) {
  for (; begin < end; begin += kStretch<T>) {
    const auto writer = writer_at(begin);
    const std::int64_t count = std::min(end - begin, kStretch<T>);
    if (streams) touch_pages_ahead(writer.out, count);
    const std::int64_t last = count - Block<T>::kLength;
    std::int64_t i = 0;
    for (; !streams && i <= last; i += Block<T>::kLength) writer.write(i, i, false);
    for (; i < count; i += Block<T>::kLength) writer.write(std::min(i, last), i, streams);
  }
}

template <class T, NormKind kKind, bool kHasGradient>
class RowMeasurer {
 public:
  using Element = T;
  using B = Block<T>;
  using R = Real<T>;
  using Row = InputRow<T>;
  static constexpr bool kIsLayer = kKind == NormKind::Layer;

  /// Only a gradient reads `weight`.
  RowMeasurer(std::int64_t length, double eps, const Coefficients<T>& weight)
      : length_(length),
        per_element_(1 / static_cast<double>(length)),
        eps_(eps),
        weight_(weight) {}

  std::int64_t length() const { return length_; }

  void sum(Row& row) const { row.sums = sum_row(row, 0); }

  /// `sum`, in a loop that also writes the first `columns` of another row, a multiple of kStep.
  /// `writer_at(column)` gives the writer of a stretch.
  template <class WriterAt>
  HWY_INLINE void sum_while_writing(Row& row, std::int64_t columns, bool streams,
                                    const WriterAt& writer_at) const {
    row.sums = add_stretches([&](std::int64_t begin) HWY_ATTR {
      const std::int64_t count = std::min(columns - begin, kStretch<T>);
      const auto writer = writer_at(begin);
      if constexpr (kCanStream<T>) {
        if (streams) {
          touch_pages_ahead(writer.out, count);
          return sum_stretch<Stores::Streamed>(row, 0, begin, count, writer);
        }
      }
      return sum_stretch<Stores::Cached>(row, 0, begin, count, writer);
    });
  }

  /// Sets the terms of a row that has its sums.
  HWY_INLINE void finish(Row& row) const {
    finish(row, [&](R pivot) HWY_ATTR { return sum_row(row, pivot); });
  }

  /// `sum` and `finish`, with the stretches of the row shared among threads.
  HWY_NOINLINE void measure_in_parallel(Row& row, int threads) const {
    std::vector<RowSums> stretches(divide_up(length_, kStretch<T>));
    const auto sum_around = [&](R pivot) HWY_ATTR {
      parallel_for(std::ssize(stretches), threads,
                   [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                     for (std::int64_t k = begin; k < end; ++k)
                       stretches[k] = sum_alone(row, pivot, k * kStretch<T>);
                   });
      RowTotals totals;
      for (const RowSums& stretch : stretches) totals.add(stretch);
      return totals.value();
    };
    row.sums = sum_around(0);
    finish(row, sum_around);
  }

 private:
  enum class Stores { None, Cached, Streamed };

  /// Stands in for a writer where nothing is written.
  struct OnlyWeight {
    const T* weight;
  };

  template <class SumAround>
  HWY_INLINE void finish(Row& row, const SumAround& sum_around) const {
    RowMoments<R> moments(0, row.sums, per_element_);
    if constexpr (kIsLayer) {
      if (HWY_UNLIKELY(!moments.is_accurate()))
        moments = RowMoments<R>(moments.mean(), sum_around(moments.mean()), per_element_);
      row.terms = moments.layer_terms(eps_);
    } else {
      row.terms = moments.rms_terms(eps_);
    }
  }

  template <class SumFrom>
  HWY_INLINE RowSums add_stretches(const SumFrom& sum_from) const {
    if (length_ <= kStretch<T>) return sum_from(0);
    RowTotals totals;
    for (std::int64_t begin = 0; begin < length_; begin += kStretch<T>) totals.add(sum_from(begin));
    return totals.value();
  }

  HWY_NOINLINE RowSums sum_row(const Row& row, R pivot) const {
    return add_stretches([&](std::int64_t begin) HWY_ATTR { return sum_alone(row, pivot, begin); });
  }

  HWY_INLINE RowSums sum_alone(const Row& row, R pivot, std::int64_t begin) const {
    const std::int64_t count = std::min(length_ - begin, kStretch<T>) & -kStep<T>;
    return sum_stretch<Stores::None>(row, pivot, begin, count, OnlyWeight{weight_.from(begin)});
  }

  /// The main loop takes the first `count` columns, and the order of the sums does not depend on
  /// that number. It is a function of its own, or the caller's state would crowd its registers.
  template <Stores kStores, class Writer>
  HWY_NOINLINE RowSums sum_stretch(const Row& row, R pivot, std::int64_t begin, std::int64_t count,
                                   const Writer& shared_writer) const {
    // Stores could change the original, for all that the compiler knows.
    const Writer writer = shared_writer;
    const T* const x = row.x + begin;
    const T* const grad = kHasGradient ? row.grad + begin : nullptr;
    const B centre = B::all(pivot);
    // Four chains of multiply-adds hide their latency. The forward pass takes two of them in turn.
    B squares = B::all(0), other_squares = squares, products = squares;
    Vector<T> deviations = squares.first, gradients = squares.first;
    const auto add = [&](std::int64_t i,
                         std::int64_t skipped) HWY_ATTR __attribute__((always_inline)) {
      const auto rest = [&](const B& block) HWY_ATTR {
        return skipped == 0 ? block : block.without_first(skipped);
      };
      const B z = rest(kIsLayer && kStores == Stores::None ? B::at(x + i) - centre : B::at(x + i));
      const B sum = z.times_plus(z, squares);
      squares = kHasGradient ? sum : other_squares;
      other_squares = sum;
      if constexpr (kIsLayer) deviations = hn::Add(deviations, z.folded());
      if constexpr (kHasGradient) {
        const B g = rest(B::at(grad + i) * B::at(writer.weight + i));
        products = z.times_plus(g, products);
        if constexpr (kIsLayer) gradients = hn::Add(gradients, g.folded());
      }
    };

    std::int64_t i = 0;
    for (; i < count; i += kStep<T>) {
      prefetch_step(x + i);
      if constexpr (kHasGradient) prefetch_step(grad + i);
      add(i, 0);
      if constexpr (kStores != Stores::None) writer.write(i, i, kStores == Stores::Streamed);
      const std::int64_t next = i + B::kLength;
      add(next, 0);
      if constexpr (kStores != Stores::None) writer.write(next, next, kStores == Stores::Streamed);
    }
    for (const std::int64_t end = std::min(length_ - begin, kStretch<T>); i < end;
         i += B::kLength) {
      const std::int64_t at = std::min(i, end - B::kLength);
      add(at, i - at);
    }

    const Tag<T> d;
    return {hn::ReduceSum(d, (kHasGradient ? squares : squares + other_squares).folded()),
            kIsLayer ? hn::ReduceSum(d, deviations) : 0,
            kHasGradient ? hn::ReduceSum(d, products.folded()) : 0,
            kIsLayer && kHasGradient ? hn::ReduceSum(d, gradients) : 0};
  }

  static HWY_INLINE void prefetch_step(const T* at) {
    constexpr std::uintptr_t kAhead = 2 << 10;
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(at) + kAhead;
    HWY_UNROLL(4)
    for (std::size_t byte = 0; byte < kStep<T> * sizeof(T); byte += kNormLineBytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the operand, and never faults.
      __builtin_prefetch(reinterpret_cast<const void*>(address + byte));
    }
  }

  std::int64_t length_;
  double per_element_;
  double eps_;
  const Coefficients<T>& weight_;
};

/// Hands one thread its rows in order, each already measured. The loop that writes a row also
/// measures a later one, so that reads from memory overlap the writes.
template <class Measurer>
class RowQueue {
 public:
  using T = typename Measurer::Element;

  /// Rows [begin, end). `grad_out` is null in the forward pass.
  RowQueue(const Measurer& measurer, const TensorView& self, const TensorView* grad_out,
           std::int64_t begin, std::int64_t end)
      : measurer_(measurer), self_(self, Block<T>::kLength, end), front_(begin), end_(end) {
    if (grad_out != nullptr) grad_out_.emplace(*grad_out, Block<T>::kLength, end);
    const bool is_buffered = self_.is_buffered() || (grad_out_ && grad_out_->is_buffered());
    const std::int64_t row_bytes = (grad_out_ ? 2 : 1) * measurer.length() * sizeof(T);
    while (!is_buffered && group_ < kLargestGroup && 2 * group_ * row_bytes <= kGroupBytes)
      group_ *= 2;
    for (std::int64_t row = begin; row < std::min(begin + group_, end); ++row)
      measurer_.sum(load(row));
  }

  HWY_INLINE const InputRow<T>& front() {
    if (front_ == finished_) finish_group();
    return rows_[front_ % kRoom];
  }

  /// Writes some first part of `columns`, and returns where that part ends. The old front stays
  /// valid until the next call.
  template <class WriterAt>
  HWY_INLINE std::int64_t pop(std::int64_t columns, bool streams, const WriterAt& writer_at) {
    const std::int64_t later = front_++ + group_;
    if (later >= end_) return 0;
    measurer_.sum_while_writing(load(later), columns & -kStep<T>, streams, writer_at);
    return columns & -kStep<T>;
  }

 private:
  // A square root and a quotient take as long as a short row does. Those of a group overlap.
  static constexpr std::int64_t kLargestGroup = 8, kGroupBytes = 8 << 10;
  static constexpr std::uint64_t kRoom = 2 * kLargestGroup;

  HWY_NOINLINE void finish_group() {
    finished_ = std::min(front_ + group_, end_);
    for (std::int64_t row = front_; row < finished_; ++row) measurer_.finish(rows_[row % kRoom]);
  }

  HWY_INLINE InputRow<T>& load(std::int64_t row) {
    InputRow<T>& loaded = rows_[row % kRoom];
    loaded.x = self_.template read<T>(row);
    loaded.grad = grad_out_ ? grad_out_->template read<T>(row) : nullptr;
    return loaded;
  }

  const Measurer& measurer_;
  RowCursor self_;
  std::optional<RowCursor> grad_out_;
  std::array<InputRow<T>, kRoom> rows_;
  std::int64_t front_;
  std::int64_t finished_ = front_;  ///< The rows before this one have their terms.
  std::int64_t end_;
  std::int64_t group_ = 1;
};

/// Whether threads should share the columns of the rows, because they cannot share `tasks` evenly.
/// `row_bytes` is the work of one row.
inline bool shares_columns(std::int64_t tasks, int threads, std::int64_t row_bytes) {
  if (threads == 1) return false;
  // In whole tasks, by rows and by columns. Each row costs the latter two more parallel regions.
  const auto by_rows = static_cast<double>(divide_up(tasks, threads));
  const double by_columns = static_cast<double>(tasks) / threads_for(row_bytes / 2);
  return 1.25 * by_columns < by_rows;
}

/// `parallel_for` over the columns of a long row. Each range starts on a step of every target.
template <class Body>
void parallel_for_columns(std::int64_t length, int threads, const Body& body) {
  constexpr std::int64_t kColumns = 8 * kLongestBlock;
  const std::int64_t tasks = std::max<std::int64_t>(length / kColumns, 1);
  parallel_for(tasks, threads, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
    body(begin * kColumns, end == tasks ? length : end * kColumns);
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
