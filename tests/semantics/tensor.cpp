#include "tests/semantics/tensor.hpp"

#include <cmath>
#include <stdexcept>

#include "assay/elements.hpp"

namespace assay::test {
namespace {

/// The gap between `value` and the next number away from zero.
double ulp(DType dtype, double value) {
  const auto gap = [&](int fraction_bits, int min_exponent) {
    return std::ldexp(1.0, std::max(std::ilogb(value), min_exponent) - fraction_bits);
  };
  switch (dtype) {
    case DType::F16: return gap(10, -14);
    case DType::BF16: return gap(7, -126);
    case DType::F32: return gap(23, -126);
    default: return gap(52, -1022);
  }
}

bool matches(DType dtype, double got, double expected, double ulps) {
  if (std::isnan(expected)) return std::isnan(got);
  if (ulps == 0 || std::isinf(expected)) {
    return got == expected && std::signbit(got) == std::signbit(expected);
  }
  return std::abs(got - expected) <= ulps * ulp(dtype, expected);
}

}  // namespace

Tensor::Tensor(const TensorType& type)
    : type_(type), bytes_((product(type.sizes) + 1) * size_of(type.dtype), 0x5A) {}

Tensor::Tensor(DType dtype, const Dims& sizes, const Values& values) : Tensor({dtype, sizes}) {
  if (std::ssize(values) != product(sizes)) throw std::logic_error("values do not fill the shape");
  std::uint8_t* address = bytes_.data();
  for (const double value : values) {
    address += size_of(dtype);
    if (is_float(dtype)) {
      store_real(dtype, address, value);
    } else {
      store_integer(dtype, address, static_cast<std::int64_t>(value));
    }
  }
}

OutputView Tensor::output() {
  return contiguous_view(bytes_.data() + size_of(type_.dtype), type_.dtype, type_.sizes);
}

TensorView Tensor::view() const {
  return contiguous_view(bytes_.data() + size_of(type_.dtype), type_.dtype, type_.sizes);
}

Values Tensor::values() const {
  Values values(product(type_.sizes));
  const std::uint8_t* address = bytes_.data();
  for (double& value : values) value = load_real(type_.dtype, address += size_of(type_.dtype));
  return values;
}

Tensor vector_of(DType dtype, const Values& values) {
  return {dtype, {std::ssize(values)}, values};
}

Tensor column_of(DType dtype, const Values& values) {
  return {dtype, {std::ssize(values), 1}, values};
}

Tensor filled(DType dtype, const Dims& sizes, double value) {
  return {dtype, sizes, Values(product(sizes), value)};
}

Tensor i64(const Values& values) { return vector_of(DType::I64, values); }

TensorView restrided(const Tensor& tensor, const Dims& sizes, const Dims& strides) {
  return {tensor.view().data, tensor.type().dtype, sizes, strides};
}

testing::AssertionResult holds(const Tensor& tensor, const Values& expected) {
  return is_near(tensor, expected, 0);
}

testing::AssertionResult is_near(const Tensor& tensor, const Values& expected, double ulps) {
  const DType dtype = tensor.type().dtype;
  const Values got = tensor.values();
  if (got.size() != expected.size()) {
    return testing::AssertionFailure() << got.size() << " elements, not " << expected.size();
  }
  const Values rounded = is_float(dtype) ? vector_of(dtype, expected).values() : expected;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (matches(dtype, got[i], rounded[i], ulps)) continue;
    return testing::AssertionFailure() << name_of(dtype) << " element " << i << " of " << got.size()
                                       << " is " << got[i] << ", not " << rounded[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace assay::test
