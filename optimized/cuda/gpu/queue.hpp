#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "assay/cuda_context.hpp"
#include "assay/view.hpp"

namespace assay::cuda::gpu {

/// Launches the kernels of one op, and owns their scratch memory. sim/queue.hpp has the same
/// members.
class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  /// The addresses under which kernels reach an operand.
  static char* input(const TensorView& view) {
    return static_cast<char*>(const_cast<void*>(view.data));
  }
  static char* output(const OutputView& view) { return static_cast<char*>(view.data); }

  ErrorFlag* errors() const { return context_.errors; }

  /// The number of multiprocessors.
  int processors() const { return processors_; }

  /// Scratch for `count` elements of `element_size` bytes, which lasts as long as the queue.
  char* allocate(std::int64_t count, std::int64_t element_size);

  /// Defined in gpu/launch.cuh.
  template <class Kernel>
  void launch(const Kernel& kernel, std::int64_t blocks);

 private:
  void start(const void* entry, const void* kernel, std::int64_t blocks, int threads,
             std::size_t shared_bytes) const;

  Context context_;
  int processors_ = 0;
  std::vector<void*> scratch_;
};

}  // namespace assay::cuda::gpu
