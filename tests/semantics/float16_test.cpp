#include "assay/float16.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace assay {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr unsigned kSign = 0x8000;

struct Format {
  const char* name;
  int fraction_bits;
  int bias;
  float (*widen)(std::uint16_t);
  std::uint16_t (*narrow)(double);

  unsigned infinity() const { return (2U * bias + 1) << fraction_bits; }

  /// The definition of IEEE 754. It gives the pattern of infinity the next power of two, which is
  /// what rounding takes it for.
  double magnitude(unsigned bits) const {
    const unsigned hidden_bit = 1U << fraction_bits;
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const unsigned significand = bits % hidden_bit + (exponent > 0 ? hidden_bit : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }
};

std::ostream& operator<<(std::ostream& stream, const Format& format) {
  return stream << format.name;
}

using Float16 = testing::TestWithParam<Format>;

TEST_P(Float16, EveryFinitePatternWidensExactlyAndNarrowsBack) {
  const Format& format = GetParam();
  for (unsigned bits = 0; bits < format.infinity(); ++bits) {
    const double value = format.magnitude(bits);
    ASSERT_EQ(format.widen(bits), value) << bits;
    ASSERT_EQ(format.widen(kSign | bits), -value) << bits;
    ASSERT_EQ(format.narrow(value), bits);
    ASSERT_EQ(format.narrow(-value), kSign | bits);
  }
  EXPECT_TRUE(std::signbit(format.widen(kSign)));
}

// The doubles beside a midpoint fall on it in f32, so a conversion that rounds twice fails here.
TEST_P(Float16, EveryMidpointGoesToEvenAndItsNeighboursToTheNearest) {
  const Format& format = GetParam();
  for (unsigned below = 0; below < format.infinity(); ++below) {
    const double midpoint = (format.magnitude(below) + format.magnitude(below + 1)) / 2;
    for (const unsigned sign : {0U, kSign}) {
      const double value = sign == 0 ? midpoint : -midpoint;
      ASSERT_EQ(format.narrow(value), sign | (below + below % 2));
      ASSERT_EQ(format.narrow(std::nextafter(value, 0)), sign | below);
      ASSERT_EQ(format.narrow(std::nextafter(value, 2 * value)), sign | (below + 1));
    }
  }
}

TEST_P(Float16, ValuesOutOfRangeBecomeZeroOrInfinity) {
  const Format& format = GetParam();
  for (int exponent = -1074; exponent < -format.bias - format.fraction_bits; ++exponent) {
    ASSERT_EQ(format.narrow(-std::ldexp(1, exponent)), kSign) << exponent;
  }
  for (int exponent = format.bias + 1; exponent <= 1024; ++exponent) {
    ASSERT_EQ(format.narrow(std::ldexp(1, exponent)), format.infinity()) << exponent;
  }
  EXPECT_EQ(format.narrow(-kInf), kSign | format.infinity());
  EXPECT_EQ(format.widen(format.infinity()), kInf);
  EXPECT_EQ(format.widen(kSign | format.infinity()), -kInf);
}

TEST_P(Float16, EveryNaNStaysNaN) {
  const Format& format = GetParam();
  for (unsigned bits = format.infinity() + 1; bits < kSign; ++bits) {
    ASSERT_TRUE(std::isnan(format.widen(bits)) && std::isnan(format.widen(kSign | bits))) << bits;
    ASSERT_GT(format.narrow(format.widen(bits)) % kSign, format.infinity()) << bits;
  }
  // Its payload lies wholly in the bits that are dropped.
  EXPECT_GT(format.narrow(std::bit_cast<double>(0x7FF0000000000001ULL)), format.infinity());
}

INSTANTIATE_TEST_SUITE_P(, Float16,
                         testing::Values(Format{"f16", 10, 15, from_f16_bits, to_f16_bits},
                                         Format{"bf16", 7, 127, from_bf16_bits, to_bf16_bits}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace assay
