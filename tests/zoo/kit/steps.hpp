#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "assay/ops.hpp"
#include "kit/line.hpp"
#include "kit/table_steps.hpp"

// Every kernel of the zoo is the same plain kernel with a few of its steps replaced: by another
// sound method in a right kernel, and by a mistaken one in a faulty kernel.
namespace assay::zoo {

template <class T>
using Values = std::span<const T>;

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

/// Does the items from `begin` up to `end`. Calls on different items may run at once.
using Work = std::function<void(Index begin, Index end)>;

/// A member of a bag that is not padding.
struct Entry {
  Index position;
  Index row;
};

template <class T>
struct ScaledRow {
  Line line;
  T scale;
};

template <class T>
struct Normalizer {
  T max;
  T sum;  ///< Of exp(x - max).
};

template <class T>
struct Moments {
  T mean;
  T variance;
};

/// T is the accumulator: double for f64, and otherwise float.
template <class T>
struct Steps {
  /// Serial, in index order, and right.
  static const Steps& plain();

  DType dtype;  ///< Of the data in this call.

  void (*grid)(Index count, const Work& work);  ///< Over slices, bags or output rows.
  Index (*row_bytes)(Index row, Index pitch, Index element_size);
  void (*copy)(Line from, Line to);
  void (*load)(Line from, T* to);
  void (*store)(const T* from, Line to);

  Index (*fold_integers)(const Steps&, Reduction, Values<Index>);
  T (*sum)(const Steps&, Values<T>);
  T (*mean)(const Steps&, Values<T>);
  T (*dot)(const Steps&, Values<T>, Values<T>);
  T (*divide)(const Steps&, T value, Index count);
  T (*product)(Values<T>);
  T (*extremum)(Values<T>, bool max);
  /// Replaces each element with its part of `grad`.
  void (*share_among_ties)(const Steps&, T grad, T extremum, std::span<T>);

  T (*exp)(T);
  Normalizer<T> (*normalizer)(const Steps&, Values<T>);
  void (*softmax)(const Steps&, std::span<T>);
  void (*log_softmax)(const Steps&, std::span<T>);
  Moments<T> (*moments)(const Steps&, Values<T>);
  T (*softmax_gradient)(T grad, T output, T total);
  T (*inverse_deviation)(T variance, T eps);

  void (*append_entries)(const Bags&, Index bag, std::vector<Entry>&);
  Index (*bag_divisor)(const Bags&, Index bag, Index entries);
  Index (*winner)(Values<T> column);
  /// Writes the sum of the scaled rows, over `divisor`. No rows give zeros.
  void (*pool)(const Steps&, Values<ScaledRow<T>>, Index divisor, Line out);

  Line row(const Table& table, Index index) const {
    Line line = table.first;
    line.data += row_bytes(index, table.pitch, size_of(line.dtype));
    return line;
  }

  void read(const TensorView& view, std::vector<T>& values) const {
    values.resize(view.numel());
    for_each_line(view, [&](Line line, Index at) { load(line, values.data() + at); });
  }

  void write(const std::vector<T>& values, const OutputView& view) const {
    for_each_line(view, [&](Line line, Index at) { store(values.data() + at, line); });
  }

  /// `value` rounded to the data's dtype.
  T narrowed(T value) const {
    double storage = 0;
    const Line line{reinterpret_cast<char*>(&storage), dtype};
    plain().store(&value, line);
    plain().load(line, &value);
    return value;
  }
};

extern template struct Steps<float>;
extern template struct Steps<double>;

/// Checks shapes, dtypes, indices and offsets. Throws InvalidArgument.
void validate_all(AnyOp& op);

/// A grid that gives each OpenMP thread one range, from kThreadedItems items on.
void threaded_grid(Index count, const Work& work);
inline constexpr Index kThreadedItems = 64;

struct KernelDefinition {
  Steps<float> single = Steps<float>::plain();
  Steps<double> wide = Steps<double>::plain();
  TableSteps tables;
  std::function<void(AnyOp&)> validate = validate_all;
  std::function<void(AnyOp&)> before;  ///< What the kernel makes of its validated arguments.
  std::function<void(AnyOp&)> after;

  template <class Visit>
  void with_steps(DType dtype, Visit visit) const {
    const auto visit_for_dtype = [&](auto steps) {
      steps.dtype = dtype;
      visit(steps);
    };
    dtype == DType::F64 ? visit_for_dtype(wide) : visit_for_dtype(single);
  }
};

#define DECLARE_RUN(Op) void run(const KernelDefinition& definition, const Op& op);
ASSAY_FOR_EACH_OP(DECLARE_RUN)
#undef DECLARE_RUN

}  // namespace assay::zoo
