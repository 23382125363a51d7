#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// The one table of dtypes. Each row has the member of DType, its name here, PyTorch's name, ATen's
// ScalarType, the name in .safetensors files, DLPack's type code and the bytes per element.
#define ASSAY_FOR_EACH_DTYPE(ROW)                                                       \
  ROW(Bool, "bool", "bool", Bool, "BOOL", kDLBool, 1)                                   \
  ROW(U8, "u8", "uint8", Byte, "U8", kDLUInt, 1)                                        \
  ROW(I8, "i8", "int8", Char, "I8", kDLInt, 1)                                          \
  ROW(I16, "i16", "int16", Short, "I16", kDLInt, 2)                                     \
  ROW(I32, "i32", "int32", Int, "I32", kDLInt, 4)                                       \
  ROW(I64, "i64", "int64", Long, "I64", kDLInt, 8)                                      \
  ROW(F16, "f16", "float16", Half, "F16", kDLFloat, 2)                                  \
  ROW(BF16, "bf16", "bfloat16", BFloat16, "BF16", kDLBfloat, 2)                         \
  ROW(F32, "f32", "float32", Float, "F32", kDLFloat, 4)                                 \
  ROW(F64, "f64", "float64", Double, "F64", kDLFloat, 8)                                \
  ROW(F8E4M3, "f8e4m3", "float8_e4m3fn", Float8_e4m3fn, "F8_E4M3", kDLFloat8_e4m3fn, 1) \
  ROW(F8E5M2, "f8e5m2", "float8_e5m2", Float8_e5m2, "F8_E5M2", kDLFloat8_e5m2, 1)

namespace assay {

#define ASSAY_ROW(member, ...) member,
enum class DType : std::uint8_t { ASSAY_FOR_EACH_DTYPE(ASSAY_ROW) };
#undef ASSAY_ROW

struct DTypeNames {
  DType dtype;
  std::string_view name;
  std::string_view torch_name;
  std::string_view safetensors_name;
};

#define ASSAY_ROW(member, name, torch, aten, safetensors, ...) \
  DTypeNames{DType::member, name, torch, safetensors},
inline constexpr std::array kDTypeNames{ASSAY_FOR_EACH_DTYPE(ASSAY_ROW)};
#undef ASSAY_ROW

/// The dtypes that assay's own kernels take, which leave out the 8-bit floats.
inline constexpr std::array kFloatDTypes{DType::F32, DType::F64, DType::F16, DType::BF16};
inline constexpr std::array kAllDTypes{DType::F32, DType::F64, DType::F16, DType::BF16,
                                       DType::I64, DType::I32, DType::I16, DType::I8,
                                       DType::U8,  DType::Bool};

constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
constexpr bool is_float8(DType dtype) { return dtype >= DType::F8E4M3; }
constexpr bool is_index(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

/// Bytes per element.
constexpr std::int64_t size_of(DType dtype) {
#define ASSAY_ROW(member, name, torch, aten, safetensors, dlpack, bytes) \
  case DType::member: return bytes;
  switch (dtype) { ASSAY_FOR_EACH_DTYPE(ASSAY_ROW) }  // NOLINT(bugprone-branch-clone)
#undef ASSAY_ROW
  return 0;
}

constexpr const DTypeNames& names_of(DType dtype) {
  return kDTypeNames.at(static_cast<std::size_t>(dtype));
}

/// "f32", "bf16", "i64", "bool" and so on.
std::string_view name_of(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace assay
