#include "base/tuning.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <atomic>
#include <bit>

namespace assay::cpu {
namespace {

constexpr std::int64_t kMiB = Tuning::kMiB;

struct Entry {
  std::string_view vendor;
  std::uint32_t family;
  Tuning tuning;
};

constexpr Tuning kDefault;

constexpr std::array kTable{
    // Zen 4 has the same family number. Streaming stores reach only 22 GB/s on one core, and
    // prefetching costs four streams up to a fifth.
    Entry{"AuthenticAMD",
          0x19,
          {.name = "Zen 3",
           .streams_alone_from = 12 * kMiB,
           .streams_from = 20 * kMiB,
           .prefetches_streams_below = 0,
           .least_bytes_per_row = 256}},
    // Prefetching gains on operands that are partly cached, and costs a tenth on those that are
    // not.
    Entry{"AuthenticAMD", 0x1a, {.name = "Zen 5", .prefetches_streams_below = 64 * kMiB}}};

const Tuning& tuning_of_this_machine() {
#ifdef __x86_64__
  std::array<unsigned, 3> words{};
  unsigned signature = 0, unused = 0;
  __get_cpuid(0, &unused, words.data(), &words[2], &words[1]);
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  const auto vendor = std::bit_cast<std::array<char, sizeof words>>(words);
  return tuning_for({vendor.data(), vendor.size()}, signature);
#else
  return kDefault;
#endif
}

std::atomic<const Tuning*>& selection() {
  static std::atomic<const Tuning*> chosen = &tuning_of_this_machine();
  return chosen;
}

}  // namespace

const Tuning& tuning_for(std::string_view vendor, std::uint32_t signature) {
  const std::uint32_t base = signature >> 8U & 0xfU;
  const std::uint32_t family = base == 0xf ? base + (signature >> 20U & 0xffU) : base;
  for (const Entry& entry : kTable) {
    if (entry.vendor == vendor && entry.family == family) return entry.tuning;
  }
  return kDefault;
}

const Tuning& tuning() { return *selection().load(std::memory_order_relaxed); }

void use_tuning(const Tuning* chosen) {
  selection() = chosen != nullptr ? chosen : &tuning_of_this_machine();
}

}  // namespace assay::cpu
