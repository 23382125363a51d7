#include "sim/sectors.hpp"

#include "base/cut.hpp"
#include "base/grid.hpp"

namespace assay::cuda::sim {
namespace {

std::int64_t keep_distinct(std::vector<std::uintptr_t>& sorted) {
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return std::ssize(sorted);
}

}  // namespace

void SectorCounter::note(int thread, const std::source_location& site, const void* address,
                         int size, int alignment) {
  Lane& lane = lanes_[thread];
  const Site key{site.function_name(), site.line()};
  const std::int64_t repeat = lane.repeats[key]++;
  if (address == nullptr) return;
  // A struct takes one instruction for each aligned piece.
  const int piece_size = std::min(alignment, kPackBytes);
  for (int piece = 0; piece * piece_size < size; ++piece) {
    Accesses& accesses = requests_[{thread / kWarp, lane.sync_points, key, repeat, piece}];
    accesses.size = piece_size;
    accesses.addresses.push_back(reinterpret_cast<std::uintptr_t>(address) + piece * piece_size);
  }
}

void SectorCounter::pass_sync_point(int thread) {
  Lane& lane = lanes_[thread];
  ++lane.sync_points;
  lane.repeats.clear();
}

void SectorCounter::finish_block(LaunchRecord& record) {
  std::int64_t bytes = 0;
  std::map<int, std::int64_t> of_warps;
  for (auto& [request, accesses] : requests_) {
    std::ranges::sort(accesses.addresses);
    bytes += keep_distinct(accesses.addresses) * accesses.size;
    for (std::uintptr_t& address : accesses.addresses) address /= kSectorBytes;
    of_warps[std::get<0>(request)] += keep_distinct(accesses.addresses);
  }
  for (const auto& [warp, sectors] : of_warps) {
    record.requested_sectors += sectors;
    record.busiest_warp_sectors = std::max(record.busiest_warp_sectors, sectors);
  }
  record.least_sectors += divide_up(bytes, kSectorBytes);
  lanes_.clear();
  requests_.clear();
}

}  // namespace assay::cuda::sim
