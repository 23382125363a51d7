#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <source_location>

#include "assay/float16.hpp"

// The names of gpu/intrinsics.cuh, and the built-ins of CUDA that the kernels use.

#define ASSAY_BACKEND sim
#define ASSAY_DEVICE inline
#define ASSAY_UNROLL
#define ASSAY_NO_UNROLL

namespace assay::cuda::sim {

using Site = std::source_location;

namespace hooks {

enum class Position : std::uint8_t { Thread, Block, Threads, Blocks };
unsigned position(Position which);

/// Each checks an access, and returns its host address.
void* read(const void* address, int size, int alignment, const Site& site);
/// `is_value` has a byte for each of the `size`, which is zero at padding.
void* write(const void* address, int size, int alignment, const Site& site, const char* is_value);

/// nvcc need not store a struct's padding, but may load it along with the members.
template <class T>
inline const auto kValueBytes = [] {
  alignas(T) std::array<char, sizeof(T)> bytes;
  bytes.fill(-1);
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(reinterpret_cast<T*>(bytes.data()));
#endif
  return bytes;
}();

/// Records an access that this lane skips. It matters only for counting sectors.
void skip(const Site& site);
inline bool wants_skips = false;

char* shared_memory();

template <Position kWhich>
struct Coordinate {
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a number.
  operator unsigned() const { return position(kWhich); }
};

/// Launches have one dimension.
template <Position kWhich>
struct BuiltIn {
  Coordinate<kWhich> x;
};

}  // namespace hooks

inline constexpr hooks::BuiltIn<hooks::Position::Thread> threadIdx;
inline constexpr hooks::BuiltIn<hooks::Position::Block> blockIdx;
inline constexpr hooks::BuiltIn<hooks::Position::Threads> blockDim;
inline constexpr hooks::BuiltIn<hooks::Position::Blocks> gridDim;

template <class T>
void load_if(bool wanted, const T* address, T& value, const Site& site = Site::current()) {
  if (wanted) {
    std::memcpy(&value, hooks::read(address, sizeof(T), alignof(T), site), sizeof(T));
  } else if (hooks::wants_skips) {
    hooks::skip(site);
  }
}

template <class T>
T load(const T* address, const Site& site = Site::current()) {
  T value;
  load_if(true, address, value, site);
  return value;
}

template <class T>
const T& refer(const T* address, const Site& site = Site::current()) {
  return *static_cast<const T*>(hooks::read(address, sizeof(T), alignof(T), site));
}

template <class T>
void store_if(bool wanted, T* address, const T& value, const Site& site = Site::current()) {
  if (wanted) {
    std::memcpy(hooks::write(address, sizeof(T), alignof(T), site, hooks::kValueBytes<T>.data()),
                &value, sizeof(T));
  } else if (hooks::wants_skips) {
    hooks::skip(site);
  }
}

template <class T>
void store(T* address, const T& value, const Site& site = Site::current()) {
  store_if(true, address, value, site);
}

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(hooks::shared_memory());
}

inline int pinned(int value) { return value; }

inline float widen_f16(std::uint16_t bits) { return from_f16_bits(bits); }
inline std::uint16_t narrow_to_f16(float x) { return to_f16_bits(x); }
inline std::uint16_t narrow_to_bf16(float x) { return to_bf16_bits(x); }

/// Deliberately adds error within what CUDA allows for exp2f, so that the tolerances are tested
/// against it.
float power_of_two(float x);

unsigned atomicAdd(unsigned* address, unsigned value, const Site& site = Site::current());
unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value,
                   const Site& site = Site::current());

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
inline int __popc(unsigned bits) { return std::popcount(bits); }
void __syncthreads(const Site& site = Site::current());
void __syncwarp(unsigned mask);
unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width = 32);
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
unsigned __ballot_sync(unsigned mask, bool condition);
unsigned __match_any_sync(unsigned mask, int value);
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace assay::cuda::sim
