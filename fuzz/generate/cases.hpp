#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/kernel/support.hpp"
#include "harness/limits/case_filter.hpp"

namespace assay::fuzz {

enum class Tier {
  Default,  ///< Small cases with a steady share of medium and model ones.
  Small,
  Medium,
  Model,  ///< The sizes of real models.
  Large,  ///< Spans and element counts past 2^31, and extents past 2^24.
};

inline constexpr std::array<std::string_view, 5> kTierNames{"default", "small", "medium", "model",
                                                            "large"};

/// Everything that determines a sequence of cases.
struct GeneratorConfig {
  const Op* op = nullptr;
  std::uint64_t seed = 0;
  Tier tier = Tier::Default;
  std::vector<DType> dtypes;  ///< Not empty. The op must have each of them.
  Support support;
  bool invalid = false;
  const CaseFilter* filter = nullptr;
  /// With that claim, one small case in this many has overlapping calls. It costs fifty others.
  int overlap_period = 2000;
};

/// The dtypes of `op` that are also in `wanted` and `support`, where an empty list admits all.
std::vector<DType> usable_dtypes(const Op& op, const std::vector<DType>& wanted,
                                 const Support& support);

/// Case number `index` of the sequence. It depends only on the arguments. Nothing if `generator` is
/// so restrictive that no drawn case fits.
std::optional<Case> generate_case(const GeneratorConfig& generator, std::uint64_t index);

}  // namespace assay::fuzz
