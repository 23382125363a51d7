#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <vector>

#include "assay/view.hpp"

namespace assay::test {

using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// A contiguous tensor that owns its elements. They start one element past an aligned address.
class Tensor {
 public:
  /// Filled with a byte pattern that no test expects, so that an element left unwritten shows.
  explicit Tensor(const TensorType& type);
  /// Rounds `values` to `dtype`.
  Tensor(DType dtype, const Dims& sizes, const Values& values);

  OutputView output();
  TensorView view() const;
  // NOLINTNEXTLINE(google-explicit-constructor): lets a test write operands inside the op.
  operator TensorView() const { return view(); }

  const TensorType& type() const { return type_; }
  Values values() const;

 private:
  TensorType type_;
  std::vector<std::uint8_t> bytes_;
};

Tensor vector_of(DType dtype, const Values& values);
Tensor column_of(DType dtype, const Values& values);
Tensor filled(DType dtype, const Dims& sizes, double value);
Tensor i64(const Values& values);

/// The same memory with other sizes and strides.
TensorView restrided(const Tensor& tensor, const Dims& sizes, const Dims& strides);

/// Whether each element is `expected` rounded to the tensor's dtype. NaN matches NaN, and the sign
/// of a zero counts.
testing::AssertionResult holds(const Tensor& tensor, const Values& expected);

/// The same, but a finite element may be off by `ulps` units in the last place.
testing::AssertionResult is_near(const Tensor& tensor, const Values& expected, double ulps);

}  // namespace assay::test
