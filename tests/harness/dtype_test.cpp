#include <gmock/gmock.h>

#include <cmath>

#include "assay/float8.hpp"

namespace assay {
namespace {

TEST(DTypes, EachRowOfTheTableIsFoundByItsName) {
  for (const DTypeNames& names : kDTypeNames) {
    EXPECT_EQ(parse_dtype(names.name), names.dtype);
    EXPECT_EQ(names_of(names.dtype).torch_name, names.torch_name);
  }
}

TEST(Float8, EveryCodeRoundTrips) {
  for (const DType dtype : {DType::F8E4M3, DType::F8E5M2}) {
    for (int code = 0; code < 256; ++code) {
      const double value = from_float8_bits(dtype, code);
      EXPECT_EQ(to_float8_bits(dtype, value),
                std::isnan(value) ? (std::signbit(value) ? 0xFF : 0x7F) : code);
    }
  }
}

TEST(Float8, RoundsToEvenAndOverflowsAsItsFormatDoes) {
  const auto rounded = [](DType dtype, double value) {
    return from_float8_bits(dtype, to_float8_bits(dtype, value));
  };
  EXPECT_EQ(rounded(DType::F8E4M3, 17), 16);
  EXPECT_EQ(rounded(DType::F8E4M3, 19), 20);
  EXPECT_EQ(rounded(DType::F8E4M3, 0x1.1p-10), 0x1p-9);
  EXPECT_EQ(rounded(DType::F8E4M3, 1e9), 448);
  EXPECT_EQ(rounded(DType::F8E5M2, 61000), 57344);
  EXPECT_EQ(rounded(DType::F8E5M2, 61440), INFINITY);
}

}  // namespace
}  // namespace assay
