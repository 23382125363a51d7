#include "backends/gpu/cold_timer.hpp"

#include <algorithm>
#include <limits>
#include <new>
#include <utility>

#include "backends/gpu/block.hpp"
#include "backends/gpu/device.hpp"
#include "backends/gpu/timer_kernels.hpp"

namespace assay::device {
namespace {

/// The time of a call that queues nothing. With zero, its bursts would grow without end.
constexpr double kEventResolutionSeconds = 0.5e-6;

/// A call that synchronises, loads a module or fills the launch queue waits for the held stream.
/// The device then lets go by itself after this long, which prevents a deadlock.
constexpr std::chrono::milliseconds kLongestHold{100};

Block filled_block(std::int64_t bytes, cudaStream_t stream) {
  Block block = allocate(bytes);
  // Fresh memory holds zeros, which can be read and copied faster than real data.
  check(cudaMemsetAsync(block.data.get(), 0xA7, block.bytes, stream), "cudaMemsetAsync");
  return block;
}

/// By reading. Writing would leave dirty lines, and the timed call would have to write them back.
void flush_l2(cudaStream_t stream) {
  constexpr std::int64_t kCachesToRead = 4;
  const cudaDeviceProp& gpu = open_gpu().properties;
  static const Block block = filled_block(kCachesToRead * gpu.l2CacheSize, stream);
  check(launch_read(block.data.get(), block.bytes, gpu.multiProcessorCount, stream),
        "the flush of the L2 cache");
}

HoldFlags& hold_flags() {
  static HoldFlags* const flags = [] {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, sizeof(HoldFlags), cudaHostAllocMapped), "cudaHostAlloc");
    return new (memory) HoldFlags;
  }();
  return *flags;
}

/// Blocks a stream while it lives.
class StreamHold {
 public:
  explicit StreamHold(cudaStream_t stream) {
    check(launch_hold(&flags_, number_, kLongestHold, stream), "the hold on the stream");
  }
  StreamHold(const StreamHold&) = delete;
  StreamHold& operator=(const StreamHold&) = delete;
  ~StreamHold() { flags_.released = number_; }

  bool has_expired() const { return flags_.expired == number_; }

 private:
  HoldFlags& flags_ = hold_flags();
  std::uint64_t number_ = flags_.released + 1;
};

/// The shortest of several mean times.
double best_seconds(const std::function<void()>& queue) {
  constexpr int kSamples = 5, kCallsInSample = 4;
  ColdTimer timer(open_gpu().stream);
  double best = std::numeric_limits<double>::infinity();
  for (int sample = 0; sample < kSamples; ++sample) {
    for (int i = 0; i < kCallsInSample; ++i) timer.add(queue);
    best = std::min(best, timer.take_seconds() / kCallsInSample);
  }
  return best;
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
  flush_l2(stream_);
  const auto hold = holds_stream() ? std::make_unique<StreamHold>(stream_) : nullptr;
  const Event start = record();
  queue();
  laps_.emplace_back(start, record());
  if (hold && hold->has_expired()) ++expired_holds_;
}

double ColdTimer::take_seconds() {
  const auto laps = std::exchange(laps_, {});
  wait_for_device();
  double total = 0;
  for (const auto& [start, stop] : laps) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
    total += std::max(1e-3 * milliseconds, kEventResolutionSeconds);
  }
  return total;
}

double measure_copy(std::int64_t bytes) {
  const cudaStream_t queue = open_gpu().stream;
  const Block from = filled_block(bytes / 2, queue), to = allocate(bytes / 2);
  const double seconds = best_seconds([&] {
    check(cudaMemcpyAsync(to.data.get(), from.data.get(), from.bytes, cudaMemcpyDeviceToDevice,
                          queue),
          "cudaMemcpyAsync");
  });
  return 1e-9 * 2 * static_cast<double>(from.bytes) / seconds;
}

double measure_launch() {
  return best_seconds([] { check(launch_empty(open_gpu().stream), "an empty launch"); });
}

}  // namespace assay::device
