#include "assay/dtype.hpp"

namespace assay {

std::string_view name_of(DType dtype) { return names_of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DTypeNames& names : kDTypeNames) {
    if (names.name == name) return names.dtype;
  }
  return std::nullopt;
}

}  // namespace assay
