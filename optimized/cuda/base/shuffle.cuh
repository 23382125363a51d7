#pragma once

#include "base/backend.cuh"

// All lanes of a warp must take part. A mask that is only known at run time would make nvcc check,
// before each shuffle, which lanes agree on it.
namespace assay::cuda::ASSAY_BACKEND {

ASSAY_DEVICE bool any_lane(bool condition) { return __ballot_sync(kAllLanes, condition) != 0; }

/// Passes each 32-bit word of `value` through `shuffle`.
template <class T, class Shuffle>
ASSAY_DEVICE T shuffle_words(const T& value, Shuffle shuffle) {
  static_assert(sizeof(T) % 4 == 0);
  struct Plain {
    std::uint32_t words[sizeof(T) / 4];
  };
  auto plain = bits_as<Plain>(value);
  ASSAY_UNROLL
  for (std::uint32_t& word : plain.words) word = shuffle(word);
  return bits_as<T>(plain);
}

/// The `value` of the lane whose number differs from ours in the bits of `distance`.
template <class T>
ASSAY_DEVICE T from_partner(const T& value, int distance) {
  return shuffle_words(
      value, [=](std::uint32_t word) { return __shfl_xor_sync(kAllLanes, word, distance); });
}

/// The `value` of lane `source` within our group of `width` lanes.
template <class T>
ASSAY_DEVICE T from_lane(const T& value, int source, int width = kWarp) {
  return shuffle_words(
      value, [=](std::uint32_t word) { return __shfl_sync(kAllLanes, word, source, width); });
}

}  // namespace assay::cuda::ASSAY_BACKEND
