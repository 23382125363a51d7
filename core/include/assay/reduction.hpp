#pragma once

#include <cstdint>
#include <string_view>

namespace assay {

enum class Reduction : std::uint8_t { Sum, Prod, Mean, Max, Min };

constexpr bool is_extremum(Reduction reduction) {
  return reduction == Reduction::Max || reduction == Reduction::Min;
}

/// "sum", "prod", "mean", "max" or "min".
std::string_view name_of(Reduction reduction);

/// Throws InvalidArgument on any other name.
Reduction to_reduction(std::string_view name);

}  // namespace assay
