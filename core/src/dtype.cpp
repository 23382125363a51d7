#include "assay/dtype.hpp"

namespace assay {

std::string_view name_of(DType dtype) {
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames{
      "bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace assay
