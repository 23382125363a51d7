#include "backends/gpu/cold_timer.hpp"

#include <algorithm>
#include <limits>

#include "backends/gpu/block.hpp"
#include "backends/gpu/device.hpp"

namespace assay::device {
namespace {

/// The time of a call that queues nothing. With zero, its bursts would grow without end.
constexpr double kEventResolutionSeconds = 0.5e-6;

/// This also keeps the device busy while the host queues the call, so the call starts at once.
void overwrite_l2(cudaStream_t stream) {
  constexpr std::int64_t kCachesToOverwrite = 4;
  static const Block block = allocate(kCachesToOverwrite * open_gpu().properties.l2CacheSize);
  check(cudaMemsetAsync(block.data.get(), 0x5A, block.bytes, stream), "cudaMemsetAsync");
}

}  // namespace

ColdTimer::Event ColdTimer::record() const {
  cudaEvent_t created = nullptr;
  check(cudaEventCreate(&created), "cudaEventCreate");
  Event event(created, cudaEventDestroy);
  check(cudaEventRecord(created, stream_), "cudaEventRecord");
  return event;
}

void ColdTimer::add(const std::function<void()>& queue) {
  overwrite_l2(stream_);
  const Event start = record();
  queue();
  laps_.emplace_back(start, record());
}

double ColdTimer::seconds() const {
  wait_for_device();
  double total = 0;
  for (const auto& [start, stop] : laps_) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
    total += std::max(1e-3 * milliseconds, kEventResolutionSeconds);
  }
  return total;
}

double measure_copy(std::int64_t bytes) {
  constexpr int kSamples = 5, kCopiesInSample = 4;
  const cudaStream_t queue = open_gpu().stream;
  const Block from = allocate(bytes / 2), to = allocate(bytes / 2);
  const auto copy = [&] {
    check(cudaMemcpyAsync(to.data.get(), from.data.get(), from.bytes, cudaMemcpyDeviceToDevice,
                          queue),
          "cudaMemcpyAsync");
  };
  // Fresh memory holds zeros, which can be copied faster than real data.
  check(cudaMemsetAsync(from.data.get(), 0xA7, from.bytes, queue), "cudaMemsetAsync");
  double best = std::numeric_limits<double>::infinity();
  for (int sample = 0; sample < kSamples; ++sample) {
    ColdTimer timer(queue);
    for (int i = 0; i < kCopiesInSample; ++i) timer.add(copy);
    best = std::min(best, timer.seconds() / kCopiesInSample);
  }
  return 1e-9 * 2 * static_cast<double>(from.bytes) / best;
}

}  // namespace assay::device
