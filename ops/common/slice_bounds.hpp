#pragma once

#include <span>
#include <vector>

#include "assay/reduction.hpp"
#include "harness/bounds/term_sum.hpp"
#include "harness/case/traverse.hpp"

// Shared helpers for the bounds of ops that work slice by slice.
namespace assay {

/// As `slice_at`, but the slices' sizes and strides are worked out once. For short slices that is
/// most of the work.
class Slices {
 public:
  Slices(const TensorView& view, DimMask dims);

  /// Valid until the next call.
  const TensorView& operator[](std::int64_t index);

 private:
  TensorView firsts_;  ///< The first element of each slice.
  TensorView slice_;
};

/// Reads one slice of a tensor at a time into a buffer that it reuses.
class SliceReader {
 public:
  SliceReader(const TensorView& view, DimMask dims) : slices_(view, dims) {}

  std::span<const double> operator[](std::int64_t index);

 private:
  Slices slices_;
  std::vector<double> values_;
};

/// Bounds for a tensor of `sizes`, which `bound_slice(index, std::span<Bound>)` sets slice by
/// slice.
template <class BoundSlice>
Bounds bounds_by_slice(const Dims& sizes, DimMask dims, BoundSlice bound_slice) {
  Bounds bounds(product(sizes));
  if (bounds.empty()) return bounds;
  // With one-byte elements, a view over `bounds` gives offsets that are positions in it.
  const TensorView positions = contiguous_view(bounds.data(), DType::U8, sizes);
  Slices places(positions, dims);
  std::vector<Bound> slice(slice_count(sizes, ~dims));
  for (std::int64_t s = 0, count = slice_count(sizes, dims); s < count; ++s) {
    std::ranges::fill(slice, Bound{});
    bound_slice(s, std::span(slice));
    const Bound* next = slice.data();
    for_each_element(places[s], [&](const void* address) {
      bounds[static_cast<const char*>(address) - static_cast<const char*>(positions.data)] =
          *next++;
    });
  }
  return bounds;
}

TermSum sum_of(std::span<const double> terms);

/// The bound of reducing all of a float view.
Bound reduction_bound(Reduction reduction, const TensorView& slice, const ErrorModel& model);

/// The bounds of `grad / ties * (x == extremum)`.
void bound_shares(const TermSum& grad, std::span<const double> x, double extremum,
                  const ErrorModel& model, std::span<Bound> bounds);

/// Collects the factors of one product, and bounds the error of multiplying them in any order.
class Factors {
 public:
  void add(double factor, int copies = 1);
  /// The same product with one of its factors taken out.
  Factors without(double factor) const;

  /// The absolute value of the product.
  double magnitude() const;
  /// The most that any partial product can be, or 1.
  double largest_partial() const;
  bool has_infinity() const { return infinities_ > 0; }
  Bound bound(const ErrorModel& model, int extra_roundings = 0) const;

 private:
  // Logarithms to base 2, because the partial products may be far out of range.
  double log_of_large_ = 0;
  double log_of_small_ = 0;
  std::int64_t inexact_ = 0;  ///< Factors that are not powers of two.
  std::int64_t fractions_ = 0;
  std::int64_t count_ = 0;
  std::int64_t zeros_ = 0;
  std::int64_t infinities_ = 0;
  std::int64_t nans_ = 0;
};

}  // namespace assay
