#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "assay/multiples.hpp"

// Helpers that both the host and the device call are constexpr, which nvcc accepts in either.
namespace assay::cuda {

inline constexpr int kWarpBits = 5;
inline constexpr int kWarp = 1 << kWarpBits;
inline constexpr int kBlockBits = 8;
inline constexpr int kBlock = 1 << kBlockBits;
inline constexpr int kWarpsPerBlock = kBlock / kWarp;
inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;

/// A kernel is a struct that holds its arguments, has an `operator()` and derives from this.
struct KernelShape {
  static constexpr int kThreads = kBlock;
  static constexpr std::size_t kSharedBytes = 0;
  /// How many blocks must fit a multiprocessor, which caps the registers of a thread at 256 divided
  /// by this. With no cap at all, ptxas spills in pursuit of one more block.
  static constexpr int kResidentBlocks = 2;
};

template <class Integer>
constexpr Integer smaller(Integer a, Integer b) {
  return b < a ? b : a;
}

/// The fewest threads, as a power of two and no more than `most`, that give each item its own.
inline int threads_for(std::int64_t items, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(items, 1, most))));
}

inline int log2_of(int power_of_two) {
  return std::countr_zero(static_cast<unsigned>(power_of_two));
}

}  // namespace assay::cuda
