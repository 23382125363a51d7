#pragma once

#include <cstdint>

#include "assay/dtype.hpp"

// Poison fills the memory that a kernel should not read. Its NaNs have payloads that arithmetic
// never produces, so a poison value in a result shows where it was read from.
namespace assay {

struct Poison {
  std::uint64_t f16, bf16, f32, f64;
  std::uint8_t integer_byte;

  /// One element's bits, zero-extended.
  constexpr std::uint64_t bits(DType dtype) const {
    switch (dtype) {
      case DType::F16: return f16;
      case DType::BF16: return bf16;
      case DType::F32: return f32;
      case DType::F64: return f64;
      // 8-bit NaNs have no room for a payload, so a correct result can have these bits too.
      case DType::F8E4M3:
      case DType::F8E5M2: return integer_byte | 0x7FU;
      default: return integer_byte * (0x0101010101010101U >> (64 - 8 * size_of(dtype)));
    }
  }

  /// As many elements as fill 8 bytes.
  constexpr std::uint64_t word(DType dtype) const {
    std::uint64_t repeated = bits(dtype);
    for (std::int64_t size = size_of(dtype); size < 8; size *= 2) repeated |= repeated << 8 * size;
    return repeated;
  }
};

inline constexpr Poison kOutputPoison{0xFF5A, 0xFFE5, 0xFFE5A5A5, 0xFFFCB4B4B4B4B4B4, 0xA5};

/// Around and between an input's elements.
inline constexpr Poison kNanPoison{0x7E9B, 0x7FD3, 0x7FD36C6C, 0x7FFA6D8D8D8D8D8D, 0x5B};

/// A large finite alternative to kNanPoison, for kernels whose maximum skips NaNs.
inline constexpr Poison kLargePoison{0x7A9B, 0x7E53, 0x7E536C6C, 0x7FCA6D8D8D8D8D8D, 0x9C};

}  // namespace assay
