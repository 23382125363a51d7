#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/cuda_sim_types.hpp"
#include "assay/view.hpp"
#include "sim/clock.hpp"

namespace assay::cuda::sim {

enum class Use : std::uint8_t { Read, Write, Atomic };

enum class Role : std::uint8_t { Input, Output, InPlace, Scratch, Shared, Flag };

/// The device's memory. A device address is a host address with its region's number in the top
/// bits. So an access is checked against the region that its pointer came from, even where another
/// lies next to it, and a kernel that bypasses the checks crashes.
class Memory {
 public:
  explicit Memory(const Clock& clock) : clock_(clock) {}

  /// Each returns the device address of the first element.
  char* map(const TensorView& view, Role role);
  char* allocate(std::int64_t count, std::int64_t element_size, Role role);

  /// Checks an access, and returns the host address. Throws Fault. A write has `is_value`, whose
  /// zeros mark the padding that it leaves unwritten.
  void* access(const void* address, int size, int alignment, Use use, int thread,
               const char* is_value);

  static bool is_shared(const void* address);
  /// With no check.
  static void* host_address(const void* address);

  /// The first data race, which does not stop a kernel. The caller adds where it happened.
  std::optional<std::string> race;

 private:
  /// The last write, the last read, and the earlier read that needs the strongest synchronisation.
  struct History {
    Stamp write;
    Stamp read;
    Stamp other_read;
    std::uint32_t written = 0;  ///< A bit for each byte.
  };

  struct Region {
    std::string describe(std::int64_t offset) const;

    Role role;
    std::uintptr_t begin;
    std::int64_t bytes;
    int granule_bits;  ///< log2 of the bytes that share a History.
    std::optional<TensorType> type;
    std::unique_ptr<char[]> storage;
    std::vector<std::vector<History>> pages;
  };

  char* add(Region region, std::uintptr_t first_element);
  static History& history_of(Region& region, std::int64_t granule);
  void record(Region& region, std::int64_t offset, int size, Use use, int thread,
              const char* is_value);
  /// `bytes` has a bit for each byte of the granule at `offset` that is accessed.
  void advance(History& history, const Region& region, std::int64_t offset, unsigned bytes, Use use,
               int thread);
  void note_race(const Region& region, std::int64_t offset, Use use, int thread, Stamp earlier,
                 const char* verb);

  const Clock& clock_;
  std::vector<Region> regions_;
};

}  // namespace assay::cuda::sim
