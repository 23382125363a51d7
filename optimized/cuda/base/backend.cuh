#pragma once

#include <algorithm>

#ifdef __CUDACC__
#include "gpu/intrinsics.cuh"
#include "gpu/launch.cuh"
#else
#include "sim/intrinsics.hpp"
#include "sim/queue.hpp"
#endif

#include "base/grid.hpp"

namespace assay::cuda::ASSAY_BACKEND {

/// How many blocks should loop over `jobs`.
inline std::int64_t blocks_for(const Queue& queue, std::int64_t jobs) {
  // Several times what is resident at once, so that uneven jobs even out.
  constexpr std::int64_t kBlocksPerProcessor = 32;
  return std::min(jobs, queue.processors() * kBlocksPerProcessor);
}

/// Launches a kernel whose blocks loop over `jobs`, if there are any.
template <class Kernel>
void launch_jobs(Queue& queue, const Kernel& kernel, std::int64_t jobs) {
  if (jobs > 0) queue.launch(kernel, blocks_for(queue, jobs));
}

/// The same for a kernel whose threads loop over `items`, from `first_item()` by `item_step()`.
template <class Kernel>
void launch_items(Queue& queue, const Kernel& kernel, std::int64_t items) {
  launch_jobs(queue, kernel, divide_up(items, Kernel::kThreads));
}

ASSAY_DEVICE int thread_number() { return static_cast<int>(threadIdx.x); }
ASSAY_DEVICE std::int64_t first_item() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
ASSAY_DEVICE std::int64_t item_step() { return std::int64_t{gridDim.x} * blockDim.x; }

template <class T>
T* allocate(Queue& queue, std::int64_t count) {
  return reinterpret_cast<T*>(queue.allocate(count, sizeof(T)));
}

template <class T>
ASSAY_DEVICE T* as(char* address) {
  return reinterpret_cast<T*>(address);
}

template <class To, class From>
ASSAY_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

}  // namespace assay::cuda::ASSAY_BACKEND
