#include "base/targets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "assay/cpu.hpp"

namespace assay::cpu {
namespace {

struct Target {
  std::string_view name;
  std::int64_t highway_bits;
};

/// In the order of ASSAY_DISPATCH.
constexpr std::array<Target, kTargetCount> kTargets{{{"avx512", HWY_AVX3},
                                                     {"avx2", HWY_AVX2},
                                                     {"neon", HWY_NEON_WITHOUT_AES},
                                                     {"portable", HWY_EMU128 | HWY_SCALAR}}};

bool runs_here(const Target& target) {
#if HWY_ARCH_X86
  static const std::int64_t kUsable =
      (hwy::SupportedTargets() & HWY_TARGETS) | HWY_EMU128 | HWY_SCALAR;
#else
  // NEON is part of AArch64, so there is nothing to detect.
  constexpr std::int64_t kUsable = HWY_TARGETS;
#endif
  return (kUsable & target.highway_bits) != 0;
}

std::size_t best_target() { return std::ranges::find_if(kTargets, runs_here) - kTargets.begin(); }

std::atomic<std::size_t>& selection() {
  static std::atomic<std::size_t> position = best_target();
  return position;
}

}  // namespace

std::size_t target_in_use() { return selection().load(std::memory_order_relaxed); }

std::vector<std::string> targets() {
  std::vector<std::string> names;
  for (const Target& target : kTargets) {
    if (runs_here(target)) names.emplace_back(target.name);
  }
  return names;
}

void use_target(std::string_view name) {
  const auto found = std::ranges::find_if(kTargets, [&](const Target& target) {
    return runs_here(target) && (name.empty() || name == target.name);
  });
  if (found == kTargets.end()) {
    throw InvalidArgument("target", fmt::format(" = '{}' is not one that this machine runs: use {}",
                                                name, fmt::join(targets(), " or ")));
  }
  selection() = found - kTargets.begin();
}

}  // namespace assay::cpu
