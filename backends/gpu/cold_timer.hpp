#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/gpu/runtime.hpp"

namespace assay::device {

/// Times calls on the device's own clock. Each finds only clean lines of other data in the L2
/// cache, and starts only when all of it is queued, so that no gap between its launches is timed.
class ColdTimer {
 public:
  explicit ColdTimer(cudaStream_t stream) : stream_(stream) {}

  /// `queue` puts one call's work on the stream. This does not wait for it.
  void add(const std::function<void()>& queue);

  /// Waits for the calls that were added since the last time, and gives the sum of their times.
  double take_seconds();

  /// False once several calls could not be queued while the stream was held. They wait for the
  /// device, so their times include some of the host's work.
  bool holds_stream() const { return expired_holds_ < kMostExpiredHolds; }

 private:
  using Event = std::shared_ptr<CUevent_st>;

  /// More than one, because a first call may wait while the driver loads its kernels.
  static constexpr int kMostExpiredHolds = 4;

  Event record() const;

  cudaStream_t stream_;
  std::vector<std::pair<Event, Event>> laps_;
  int expired_holds_ = 0;
};

}  // namespace assay::device
