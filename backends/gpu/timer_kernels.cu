#include "backends/gpu/timer_kernels.hpp"

namespace assay::device {
namespace {

__global__ void read_all(uint4* data, std::int64_t count) {
  unsigned seen = 0;
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
    const uint4 words = __ldcg(data + i);
    seen |= words.x | words.y | words.z | words.w;
  }
  // The caller's data never meets this condition, but the compiler must now keep the loads.
  if (seen == 1) data->x = 1;
}

__device__ std::uint64_t nanoseconds_now() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void hold(HoldFlags* flags, std::uint64_t number, std::uint64_t nanoseconds) {
  const std::uint64_t start = nanoseconds_now();
  while (flags->released < number) {
    if (nanoseconds_now() - start <= nanoseconds) continue;
    flags->expired = number;
    __threadfence_system();
    return;
  }
}

__global__ void do_nothing() {}

}  // namespace

cudaError_t launch_read(void* data, std::int64_t bytes, int processors, cudaStream_t stream) {
  constexpr int kThreads = 256, kBlocksPerProcessor = 8;
  read_all<<<processors * kBlocksPerProcessor, kThreads, 0, stream>>>(static_cast<uint4*>(data),
                                                                      bytes / sizeof(uint4));
  return cudaGetLastError();
}

cudaError_t launch_hold(HoldFlags* flags, std::uint64_t number, std::chrono::nanoseconds limit,
                        cudaStream_t stream) {
  hold<<<1, 1, 0, stream>>>(flags, number, limit.count());
  return cudaGetLastError();
}

cudaError_t launch_empty(cudaStream_t stream) {
  do_nothing<<<1, 1, 0, stream>>>();
  return cudaGetLastError();
}

}  // namespace assay::device
