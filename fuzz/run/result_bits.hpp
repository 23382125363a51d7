#pragma once

#include <cmath>
#include <span>

#include "harness/case/traverse.hpp"

namespace assay::fuzz {

/// Equal for results that have the same bits, apart from the payloads of NaNs.
inline std::uint64_t digest_of(std::span<const TensorView> results) {
  std::uint64_t digest = 0;
  for (const TensorView& result : results) {
    for_each_element(result, [&](const void* element) {
      const bool is_nan = is_float(result.dtype) && std::isnan(load_real(result.dtype, element));
      digest =
          (digest ^ (is_nan ? 1 : load_bits(size_of(result.dtype), element))) * 0x9E3779B97F4A7C15U;
      digest ^= digest >> 32;
    });
  }
  return digest;
}

}  // namespace assay::fuzz
