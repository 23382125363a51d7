#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "assay/error.hpp"

struct CUstream_st;

// What a call of assay/cuda.hpp takes besides its op.
namespace assay::cuda {

/// A failed call to the CUDA runtime.
class RuntimeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where kernels record a bad index or offset, which they never dereference. It starts as all
/// zeros, in memory that the device can write. It keeps one error until it is zeroed again.
struct ErrorFlag {
  std::uint32_t problem = 0;  ///< Not 0 once raised.
  std::int32_t member = 0;    ///< Of a group.
  std::int64_t position = 0;
  std::int64_t columns = 0;  ///< Of the operand at fault, if it is a matrix.
  std::int64_t value = 0;
  std::int64_t limit = 0;
};

/// Throws InvalidArgument if `flag` is raised. It reads `flag` on the host, so wait for the stream
/// first, and pass a copy or mapped memory.
void throw_if_raised(const ErrorFlag& flag);

/// Device memory for temporaries, aligned to 16 bytes or more. Both calls take effect in the order
/// of the stream: a block is released while the kernels that use it may still be queued.
class ScratchAllocator {
 public:
  virtual ~ScratchAllocator() = default;
  virtual void* allocate(std::size_t bytes, CUstream_st* stream) = 0;
  virtual void release(void* block, CUstream_st* stream) noexcept = 0;
};

struct Context {
  CUstream_st* stream = nullptr;  ///< A cudaStream_t.
  /// Without one, bad values are still never dereferenced, but go unreported.
  ErrorFlag* errors = nullptr;
  /// Without one, scratch comes from a memory pool that the library keeps for each device.
  ScratchAllocator* scratch = nullptr;
};

}  // namespace assay::cuda
