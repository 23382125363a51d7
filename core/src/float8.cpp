#include "assay/float8.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "assay/float16.hpp"

namespace assay {

double from_float8_bits(DType dtype, std::uint8_t bits) {
  // f8e5m2 is the high byte of an f16.
  if (dtype == DType::F8E5M2) return from_f16_bits(bits << 8U);
  if ((bits & 0x7FU) == 0x7FU) return std::numeric_limits<double>::quiet_NaN();
  const int exponent = bits >> 3U & 0xF, fraction = bits & 7;
  const double magnitude =
      std::ldexp(fraction + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 10);
  return (bits & 0x80U) != 0 ? -magnitude : magnitude;
}

std::uint8_t to_float8_bits(DType dtype, double value) {
  const bool is_e4m3 = dtype == DType::F8E4M3;
  const int fraction_bits = is_e4m3 ? 3 : 2, min_exponent = is_e4m3 ? -6 : -14;
  const int largest_code = is_e4m3 ? 0x7E : 0x7C;
  const int sign = std::signbit(value) ? 0x80 : 0;
  if (std::isnan(value)) return sign | 0x7F;
  const double magnitude = std::min(std::abs(value), 0x1p17);
  const int exponent = std::max(std::ilogb(magnitude), min_exponent);
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent)));
  return sign | std::min(((exponent - min_exponent) << fraction_bits) + significand, largest_code);
}

}  // namespace assay
