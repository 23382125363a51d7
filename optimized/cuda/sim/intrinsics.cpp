#include "sim/intrinsics.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "sim/device.hpp"

namespace assay::cuda::sim {
namespace {

void* access(const void* address, int size, int alignment, Use use, const Site& site,
             const char* is_value = nullptr) {
  Device& device = *Device::current;
  void* const host =
      device.memory.access(address, size, alignment, use, device.block.thread(), is_value);
  if (device.sectors) {
    device.sectors->note(device.block.thread(), site,
                         Memory::is_shared(address) ? nullptr : address, size, alignment);
  }
  return host;
}

int own_lane() { return Device::current->block.thread() % kWarp; }

Block& block_at_sync_point() {
  Device& device = *Device::current;
  if (device.sectors) device.sectors->pass_sync_point(device.block.thread());
  return device.block;
}

}  // namespace

namespace hooks {

unsigned position(Position which) {
  const Device& device = *Device::current;
  switch (which) {
    case Position::Thread: return device.block.thread();
    case Position::Block: return device.block_number;
    case Position::Threads: return device.threads;
    default: return device.blocks;
  }
}

void* read(const void* address, int size, int alignment, const Site& site) {
  return access(address, size, alignment, Use::Read, site);
}

void* write(const void* address, int size, int alignment, const Site& site, const char* is_value) {
  return access(address, size, alignment, Use::Write, site, is_value);
}

void skip(const Site& site) {
  Device& device = *Device::current;
  device.sectors->note(device.block.thread(), site, nullptr, 0, 0);
}

char* shared_memory() { return Device::current->shared; }

}  // namespace hooks

float power_of_two(float x) {
  const float nearest = std::exp2(x);
  if (x == 0 || nearest == 0 || !std::isfinite(nearest)) return nearest;
  // Adds 1 ulp of error in either direction to the 0.5 ulp of rounding. The same x always gets the
  // same error.
  const std::uint32_t hash = std::bit_cast<std::uint32_t>(x) * 0x9E3779B1U;
  const float off =
      std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) + (hash >> 31 == 0 ? 1 : -1));
  return std::isfinite(off) ? off : nearest;
}

unsigned atomicAdd(unsigned* address, unsigned value, const Site& site) {
  unsigned& word = *static_cast<unsigned*>(access(address, 4, 4, Use::Atomic, site));
  return std::exchange(word, word + value);
}

unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value, const Site& site) {
  unsigned& word = *static_cast<unsigned*>(access(address, 4, 4, Use::Atomic, site));
  return std::exchange(word, word == expected ? value : word);
}

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
void __syncthreads(const Site& site) { block_at_sync_point().barrier(site.line()); }

void __syncwarp(unsigned mask) { block_at_sync_point().collective(Collective::Sync, mask, 0, 0); }

unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width) {
  if (width > kWarp || !std::has_single_bit(static_cast<unsigned>(width))) {
    throw Fault(FaultKind::BadMask, fmt::format("shuffles with the width {}", width));
  }
  return block_at_sync_point().collective(Collective::Shuffle, mask, value,
                                          (own_lane() & -width) + (source & (width - 1)));
}

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
  return block_at_sync_point().collective(Collective::Shuffle, mask, value,
                                          (own_lane() ^ distance) % kWarp);
}

unsigned __ballot_sync(unsigned mask, bool condition) {
  return block_at_sync_point().collective(Collective::Ballot, mask, condition ? 1 : 0, 0);
}

unsigned __match_any_sync(unsigned mask, int value) {
  return block_at_sync_point().collective(Collective::Match, mask, value, 0);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace assay::cuda::sim
