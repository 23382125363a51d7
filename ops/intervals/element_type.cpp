#include "ops/intervals/element_type.hpp"

#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e4m3fnuz.h>
#include <c10/util/Float8_e5m2.h>
#include <c10/util/Float8_e5m2fnuz.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>

namespace assay::intervals {
namespace {

template <class T>
double load_as(const void* address) {
  T element;
  std::memcpy(&element, address, sizeof element);
  return static_cast<double>(element);
}

template <class T>
ElementType describe(std::string_view name, int precision = 0, int min_exponent = 0) {
  using Limits = std::numeric_limits<T>;
  return {name,
          sizeof(T),
          static_cast<double>(Limits::lowest()),
          static_cast<double>(Limits::max()),
          precision,
          min_exponent,
          load_as<T>};
}

}  // namespace

double ElementType::round(double x) const {
  if (precision == 53 || !std::isfinite(x)) return x;
  // Adding a number whose ulp in f64 is the ulp of x in this type rounds x.
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(x) >> 52 & 0x7ff) - 1023;
  if (exponent > 900) return x;
  const std::uint64_t biased = std::max(exponent, min_exponent) + 53 - precision + 1023;
  const auto shift = std::bit_cast<double>(biased << 52);
  return std::copysign((std::abs(x) + shift) - shift, x);
}

double ElementType::wrap(double x) const {
  const double period = largest - lowest + 1;
  return x - period * std::floor((x - lowest) / period);
}

const ElementType& element_type(std::string_view name) {
  static const std::array kTypes{describe<float>("float32", 24, -126),
                                 describe<c10::BFloat16>("bfloat16", 8, -126),
                                 describe<c10::Half>("float16", 11, -14),
                                 describe<double>("float64", 53, -1022),
                                 describe<c10::Float8_e4m3fn>("float8_e4m3fn", 4, -6),
                                 describe<c10::Float8_e5m2>("float8_e5m2", 3, -14),
                                 describe<c10::Float8_e4m3fnuz>("float8_e4m3fnuz", 4, -7),
                                 describe<c10::Float8_e5m2fnuz>("float8_e5m2fnuz", 3, -15),
                                 describe<bool>("bool"),
                                 describe<std::int64_t>("int64"),
                                 describe<std::int32_t>("int32"),
                                 describe<std::int16_t>("int16"),
                                 describe<std::int8_t>("int8"),
                                 describe<std::uint64_t>("uint64"),
                                 describe<std::uint32_t>("uint32"),
                                 describe<std::uint16_t>("uint16"),
                                 describe<std::uint8_t>("uint8")};
  const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
  if (found == kTypes.end()) {
    throw std::runtime_error("the reference uses the dtype " + std::string(name) +
                             ", for which assay cannot derive bounds");
  }
  return *found;
}

}  // namespace assay::intervals
