#pragma once

#include <cstdint>
#include <map>
#include <source_location>
#include <tuple>
#include <vector>

#include "assay/cuda_sim_types.hpp"

namespace assay::cuda::sim {

/// The simulator runs lanes one after another, so this class works out which accesses a GPU would
/// issue together: those from the same source line, with the same repeat count since the lanes last
/// synchronised.
class SectorCounter {
 public:
  /// A null `address` is an access that this lane skips.
  void note(int thread, const std::source_location& site, const void* address, int size,
            int alignment);

  /// The thread has passed a shuffle, a vote or a barrier.
  void pass_sync_point(int thread);

  /// Adds the block's accesses to `record`, and forgets them.
  void finish_block(LaunchRecord& record);

 private:
  using Site = std::pair<const char*, std::uint32_t>;
  /// Warp, sync_points, site, repeat, and which piece of a struct.
  using Request = std::tuple<int, std::int64_t, Site, std::int64_t, int>;

  struct Lane {
    std::int64_t sync_points = 0;
    std::map<Site, std::int64_t> repeats;
  };
  struct Accesses {
    int size = 0;
    std::vector<std::uintptr_t> addresses;
  };

  std::map<int, Lane> lanes_;
  std::map<Request, Accesses> requests_;
};

}  // namespace assay::cuda::sim
