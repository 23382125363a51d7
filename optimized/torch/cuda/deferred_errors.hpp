#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "assay/cuda.hpp"

namespace assay::torch_ops {

/// Makes `device` current for assay's copy of the CUDA runtime, which is not PyTorch's.
void use_device(int device);

/// Waits for all work on the current device.
void wait_for_device();

/// Error flags in pinned host memory, where a call can look at them without waiting for the device.
/// The `device` of each call must be the current one.
class DeferredErrors {
 public:
  /// Flags are never freed, since queued kernels and captured graphs point at them.
  cuda::ErrorFlag* flag_for(const std::string& op, int device);

  /// If a kernel has raised a flag by now: waits for the device, clears the flag, and throws
  /// std::runtime_error.
  void throw_if_raised(int device);

  /// The devices that have error flags.
  std::set<int> devices();

 private:
  struct Entry {
    std::string op;
    int device;
    cuda::ErrorFlag* flag;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace assay::torch_ops
