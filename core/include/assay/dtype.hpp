#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace assay {

enum class DType : std::uint8_t { Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64 };

inline constexpr std::array kFloatDTypes{DType::F32, DType::F64, DType::F16, DType::BF16};
inline constexpr std::array kAllDTypes{DType::F32, DType::F64, DType::F16, DType::BF16,
                                       DType::I64, DType::I32, DType::I16, DType::I8,
                                       DType::U8,  DType::Bool};

constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
constexpr bool is_index(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

/// Bytes per element.
constexpr std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::Bool:
    case DType::U8:
    case DType::I8: return 1;
    case DType::I16:
    case DType::F16:
    case DType::BF16: return 2;
    case DType::I32:
    case DType::F32: return 4;
    case DType::I64:
    case DType::F64: return 8;
  }
  return 0;
}

/// "f32", "bf16", "i64", "bool" and so on.
std::string_view name_of(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace assay
