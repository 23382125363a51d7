#include <algorithm>
#include <optional>
#include <set>

#include "backends/gpu/cold_timer.hpp"
#include "backends/gpu/device.hpp"
#include "backends/gpu/device_operands.hpp"
#include "system/worker.hpp"

namespace assay::device {
namespace {

/// CUDA loads a module, and compiles its PTX, on the host and inside the first launch that needs
/// it. A plug-in and LibTorch each have their own copy of the runtime, through which assay cannot
/// load anything ahead. So the hang clock starts only once the work is queued.
class OffTheClock {
 public:
  OffTheClock() { Worker::announce_set_up(true, kCompileTime); }
  OffTheClock(const OffTheClock&) = delete;
  OffTheClock& operator=(const OffTheClock&) = delete;
  ~OffTheClock() { Worker::announce_set_up(false); }
};

/// A sticky CUDA error is reported in place of an exception from `step`, which it may have caused.
void do_and_wait(const std::function<void()>& step) {
  try {
    const OffTheClock queuing;
    step();
  } catch (const std::exception&) {
    wait_for_device();
    throw;
  }
  wait_for_device();
}

class Adapter : public Kernel {
 public:
  Adapter(std::unique_ptr<Kernel> queuing, cudaStream_t stream)
      : Kernel(queuing->spec(), queuing->is_own()),
        queuing_(std::move(queuing)),
        stream_(stream),
        timer_(stream) {}

  bool is_on_gpu() const override { return true; }

  std::optional<Support> support(const Op& op) const override {
    std::optional<Support> support = queuing_->support(op);
    // Operands are copied to the device one by one, and all calls share one stream.
    if (support) support->claims = {.every_dtype = support->claims.every_dtype};
    return support;
  }

  PreparedCall prepare(const Call& call) override {
    const auto bound = std::make_shared<QueuedCall>(call, store_);
    wait_for_device();
    do_and_wait([&] { bound->queued = queuing_->prepare(bound->operands.device()); });
    // That the calls of one case wait for the device says nothing about the next case.
    timer_ = ColdTimer(stream_);
    return {.run = [this, bound] { restored_ ? add_to_timer(*bound) : run_to_end(*bound); },
            .results = [bound] { return bound->results; },
            .time = [this](const std::function<void()>& runs) { return time(runs); },
            .waits_for_host = [this] { return !timer_.holds_stream(); }};
  }

 private:
  struct QueuedCall {
    QueuedCall(const Call& call, DeviceMemoryCache& store) : operands(call, store) {}

    DeviceOperands operands;
    PreparedCall queued;
    std::vector<TensorView> results;
  };

  static void run_to_end(QueuedCall& bound) {
    const DeviceOperands& operands = bound.operands;
    operands.send_outputs();
    wait_for_device();
    try {
      do_and_wait(bound.queued.run);
      do_and_wait([&] { bound.results = bound.queued.results(); });
    } catch (const FatalFault&) {
      throw;
    } catch (const std::exception&) {
      // A kernel that rejects its input is still checked for stray writes.
      operands.fetch();
      throw;
    }
    operands.fetch();
    for (std::size_t i = 0; i < std::min(bound.results.size(), operands.host().outputs.size());
         ++i) {
      const void*& data = bound.results[i].data;
      if (data == operands.device().outputs[i].data) data = operands.host().outputs[i].data;
    }
  }

  void add_to_timer(const QueuedCall& bound) {
    bound.operands.restore_working_copies(*restored_, stream_);
    timer_.add(bound.queued.run);
  }

  double time(const std::function<void()>& runs) {
    restored_.emplace();
    try {
      do_and_wait(runs);
    } catch (...) {
      restored_.reset();
      timer_ = ColdTimer(stream_);
      throw;
    }
    restored_.reset();
    return timer_.take_seconds();
  }

  std::unique_ptr<Kernel> queuing_;
  cudaStream_t stream_;
  DeviceMemoryCache store_;
  ColdTimer timer_;
  /// Set during `time`, in which each working copy gets its first values back once.
  std::optional<std::set<const void*>> restored_;
};

}  // namespace

std::unique_ptr<Kernel> adapt(std::unique_ptr<Kernel> queuing, void* stream) {
  open_gpu();
  return std::make_unique<Adapter>(std::move(queuing), static_cast<cudaStream_t>(stream));
}

}  // namespace assay::device
