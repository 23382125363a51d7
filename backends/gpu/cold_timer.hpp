#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/gpu/runtime.hpp"

namespace assay::device {

/// Times calls on the device's own clock, each after the L2 cache has been overwritten.
class ColdTimer {
 public:
  explicit ColdTimer(cudaStream_t stream) : stream_(stream) {}

  /// `queue` puts one call's work on the stream. This does not wait for it.
  void add(const std::function<void()>& queue);

  /// Waits for all the calls, and gives the sum of their times.
  double seconds() const;

 private:
  using Event = std::shared_ptr<CUevent_st>;

  Event record() const;

  cudaStream_t stream_;
  std::vector<std::pair<Event, Event>> laps_;
};

}  // namespace assay::device
