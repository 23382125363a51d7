#pragma once

#include <cstdint>

#include "assay/dtype.hpp"

// Scalar conversions for the 8-bit floats.
namespace assay {

double from_float8_bits(DType dtype, std::uint8_t bits);

/// Rounds to nearest, ties to even. f8e4m3 has no infinity, so it saturates at 448.
std::uint8_t to_float8_bits(DType dtype, double value);

}  // namespace assay
