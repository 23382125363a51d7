#include "gpu/queue.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <string>

namespace assay::cuda::gpu {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Clear the error, or the application's next check would attribute it to its own launch.
  static_cast<void>(cudaGetLastError());
  throw RuntimeError(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "find the current device");
  return device;
}

/// Lets this thread make calls that would otherwise invalidate a graph that is being captured.
class RelaxedCapture {
 public:
  RelaxedCapture() { check(cudaThreadExchangeStreamCaptureMode(&mode_), "relax stream capture"); }
  ~RelaxedCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// The device's default pool gives its memory back at every synchronisation, so that each call
/// would pay for mapping it again. It belongs to the application, so we keep pools of our own.
class PoolAllocator : public ScratchAllocator {
 public:
  void* allocate(std::size_t bytes, cudaStream_t stream) override {
    void* block = nullptr;
    check(cudaMallocFromPoolAsync(&block, bytes, pool(), stream), "allocate scratch memory");
    return block;
  }

  void release(void* block, cudaStream_t stream) noexcept override {
    // It fails only after a sticky error, which the caller's next call reports.
    static_cast<void>(cudaFreeAsync(block, stream));
  }

 private:
  cudaMemPool_t pool() {
    const int device = current_device();
    const std::scoped_lock lock(mutex_);
    if (const auto found = pools_.find(device); found != pools_.end()) return found->second;

    const RelaxedCapture relaxed;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
    std::uint64_t kept_bytes = std::uint64_t{256} << 20;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
          "set up a memory pool");
    return pools_[device] = pool;
  }

  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
};

}  // namespace

Queue::Queue(const Context& context) : context_(context) {
  static PoolAllocator pools;
  if (context_.scratch == nullptr) context_.scratch = &pools;
  check(cudaDeviceGetAttribute(&processors_, cudaDevAttrMultiProcessorCount, current_device()),
        "count the device's multiprocessors");
}

Queue::~Queue() {
  for (void* block : scratch_) context_.scratch->release(block, context_.stream);
}

char* Queue::allocate(std::int64_t count, std::int64_t element_size) {
  // Kernels form addresses that they then do not use, which a null pointer does not allow.
  count = std::max<std::int64_t>(count, 1);
  if (count > std::numeric_limits<std::int64_t>::max() / element_size) {
    throw RuntimeError("the op needs more scratch memory than 64 bits can count");
  }
  scratch_.reserve(scratch_.size() + 1);
  scratch_.push_back(context_.scratch->allocate(count * element_size, context_.stream));
  return static_cast<char*>(scratch_.back());
}

void Queue::start(const void* entry, const void* kernel, std::int64_t blocks, int threads,
                  std::size_t shared_bytes) const {
  void* argument = const_cast<void*>(kernel);
  check(cudaLaunchKernel(entry, dim3(static_cast<unsigned>(blocks)), dim3(threads), &argument,
                         shared_bytes, context_.stream),
        "launch a kernel");
}

}  // namespace assay::cuda::gpu
