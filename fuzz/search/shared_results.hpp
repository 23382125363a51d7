#pragma once

#include <array>
#include <atomic>

#include "fuzz/run/activity.hpp"
#include "harness/case/case.hpp"

namespace assay::fuzz {

/// A case's place in the coverage map.
struct CoverageKey {
  std::array<char, 16> mode{};
  DType dtype = DType::F32;
  std::uint8_t layout = 0;
  std::uint8_t size = 0;
  bool misaligned = false;

  bool is_sound() const {
    return mode.back() == 0 && static_cast<std::size_t>(dtype) < kDTypeNames.size() && layout < 4 &&
           size < 4;
  }

  friend auto operator<=>(const CoverageKey&, const CoverageKey&) = default;
};

struct Record {
  std::uint64_t position = 0;
  const Op* op = nullptr;  ///< Forked workers share the parent's addresses.
  CoverageKey features;
  int kernel = -1;  ///< -1 if the case did not fit in the memory budget.
  Summary summary;
};

/// A worker's shared memory. Outcomes go here and not through the socket, so that a case costs no
/// system call, and a crash loses nothing that was finished.
struct SharedResults {
  static constexpr std::size_t kCapacity = 4096;

  Activity activity;
  std::atomic<bool> stop{false};  ///< Set by the parent: end the batch after this case.
  std::atomic<std::size_t> count{0};
  std::array<Record, kCapacity> records;
};

}  // namespace assay::fuzz
