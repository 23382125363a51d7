#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>

// What kernels use beside CUDA's own built-ins. sim/intrinsics.hpp has the same names, and the
// built-ins too. Kernels reach memory only through these, so that the simulator sees each access.

#define ASSAY_BACKEND gpu
#define ASSAY_DEVICE __device__ __forceinline__
#define ASSAY_UNROLL _Pragma("unroll")
#define ASSAY_NO_UNROLL _Pragma("unroll 1")

namespace assay::cuda::gpu {

template <class T>
ASSAY_DEVICE T load(const T* address) {
  return *address;
}

/// A `load` whose members are fetched as they are used, which spares registers.
template <class T>
ASSAY_DEVICE const T& refer(const T* address) {
  return *address;
}

/// Leaves `value` as it is unless `wanted`.
template <class T>
ASSAY_DEVICE void load_if(bool wanted, const T* address, T& value) {
  if (wanted) value = *address;
}

template <class T>
ASSAY_DEVICE void store(T* address, const T& value) {
  *address = value;
}

template <class T>
ASSAY_DEVICE void store_if(bool wanted, T* address, const T& value) {
  if (wanted) *address = value;
}

/// `value`, but nvcc cannot move what is computed from it out of a loop. It would otherwise keep
/// the numbers of a rare path in registers throughout.
ASSAY_DEVICE int pinned(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// The block's `Kernel::kSharedBytes` of shared memory.
template <class T>
ASSAY_DEVICE T* shared_memory() {
  extern __shared__ uint4 shared_words[];
  return reinterpret_cast<T*>(shared_words);
}

ASSAY_DEVICE float widen_f16(std::uint16_t bits) { return __half2float(__ushort_as_half(bits)); }
ASSAY_DEVICE std::uint16_t narrow_to_f16(float x) { return __half_as_ushort(__float2half_rn(x)); }
ASSAY_DEVICE std::uint16_t narrow_to_bf16(float x) {
  return __bfloat16_as_ushort(__float2bfloat16_rn(x));
}

/// Within 2 ulp, subnormal results included.
ASSAY_DEVICE float power_of_two(float x) { return exp2f(x); }

}  // namespace assay::cuda::gpu
