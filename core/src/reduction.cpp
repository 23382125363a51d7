#include "assay/reduction.hpp"

#include <array>

#include "checks.hpp"

namespace assay {
namespace {

constexpr std::array<std::string_view, 5> kNames{"sum", "prod", "mean", "max", "min"};

}  // namespace

std::string_view name_of(Reduction reduction) {
  return kNames.at(static_cast<std::size_t>(reduction));
}

Reduction to_reduction(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Reduction>(i);
  }
  checks::reject("reduction", " = '{}' is not one of sum, prod, mean, max and min", name);
}

}  // namespace assay
