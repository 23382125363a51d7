#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "fuzz/run/outcome.hpp"

namespace assay::fuzz {

enum class Phase : std::uint8_t { Idle, Preparing, Running, Checking };

/// What a worker is doing, in memory that it shares with its parent. The parent uses this to detect
/// a hang, and to find the case and kernel when the worker dies.
struct Activity {
  std::atomic<std::uint64_t> heartbeat{0};  ///< Changes with every phase.
  std::atomic<Phase> phase{Phase::Idle};
  std::atomic<std::int64_t> elements{0};  ///< Of the case, in all operands.
  std::atomic<int> process{0};            ///< The one that the kernel's code runs in.

  // The rest is read only once the worker is dead.
  std::uint64_t position = 0;  ///< Of the case in its stream.
  int kernel = -1;             ///< The one that ran last.
  bool after_refill = false;
  bool in_earlier_case = false;  ///< Running a case that precedes the requested one.
  KnownEntries covering;
  std::array<char, 64> validity{};
  std::array<char, 192> guard_fault{};  ///< Where a guard page was touched, if one was.
  std::array<char, 512> fatal_fault{};  ///< The message of a FatalFault, if there was one.
  std::array<char, 4096> stack{};       ///< For describe_stack.
  FailureKind fatal_kind = FailureKind::Crash;

  void enter(Phase next) {
    phase.store(next, std::memory_order_relaxed);
    heartbeat.fetch_add(1, std::memory_order_relaxed);
  }
};

}  // namespace assay::fuzz
