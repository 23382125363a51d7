#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

// Scalar conversions for f16 and bf16. C++20 has neither type, and going through float would round
// a double twice.
namespace assay {

/// The bits of the 16-bit float with `kFractionBits` that is nearest to `value`, ties to even.
template <int kFractionBits>
constexpr std::uint16_t narrow_to_16_bits(double value) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr std::uint64_t kInfinity = std::uint64_t{2 * kBias + 1} << kFractionBits;
  constexpr std::uint64_t kHiddenBit = std::uint64_t{1} << 52;

  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto sign = static_cast<std::uint16_t>(bits >> 48 & 0x8000U);
  if (value != value) return sign | kInfinity | 1U << (kFractionBits - 1);

  const int exponent = static_cast<int>(bits >> 52 & 0x7FFU) - 1023 + kBias;
  const int dropped = 52 - kFractionBits + std::max(1 - exponent, 0);
  if (dropped > 53) return sign;

  const std::uint64_t significand = (bits & (kHiddenBit - 1)) | kHiddenBit;
  const std::uint64_t odd = significand >> dropped & 1U;
  const std::uint64_t rounded =
      (significand + (std::uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  const auto exponent_field = static_cast<std::uint64_t>(std::max(exponent - 1, 0));
  return sign | std::min((exponent_field << kFractionBits) + rounded, kInfinity);
}

constexpr std::uint16_t to_f16_bits(double value) { return narrow_to_16_bits<10>(value); }
constexpr std::uint16_t to_bf16_bits(double value) { return narrow_to_16_bits<7>(value); }

constexpr float from_bf16_bits(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

constexpr float from_f16_bits(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7FFFU;
  if (magnitude < 0x0400U) {
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }
  const std::uint32_t rebias = magnitude >= 0x7C00U ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

}  // namespace assay
