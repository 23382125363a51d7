#pragma once

#include <cstdint>
#include <type_traits>

#include "assay/dtype.hpp"
#include "assay/float16.hpp"

// The C++ types in which floats are stored, and those in which they are computed.
namespace assay::cpu {

enum class F16 : std::uint16_t {};
enum class BF16 : std::uint16_t {};

/// The type in which elements stored as T are computed and accumulated.
template <class T>
using Real = std::conditional_t<std::is_integral_v<T>, std::int64_t,
                                std::conditional_t<std::is_same_v<T, double>, double, float>>;

template <class T>
constexpr Real<T> widen(T value) {
  if constexpr (std::is_same_v<T, F16>) {
    return from_f16_bits(static_cast<std::uint16_t>(value));
  } else if constexpr (std::is_same_v<T, BF16>) {
    return from_bf16_bits(static_cast<std::uint16_t>(value));
  } else {
    return value;
  }
}

/// Rounds to nearest, ties to even.
template <class T>
constexpr T narrow(Real<T> value) {
  if constexpr (std::is_same_v<T, F16>) {
    return F16{to_f16_bits(value)};
  } else if constexpr (std::is_same_v<T, BF16>) {
    return BF16{to_bf16_bits(value)};
  } else {
    return value;
  }
}

/// Calls `visitor(T{})` with the storage type T of the float `dtype`.
template <class Visitor>
decltype(auto) visit_float(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::F16: return visitor(F16{});
    case DType::BF16: return visitor(BF16{});
    case DType::F32: return visitor(float{});
    default: return visitor(double{});
  }
}

}  // namespace assay::cpu
