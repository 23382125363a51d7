#include "sim/memory.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

namespace assay::cuda::sim {
namespace {

/// The 48 of a host address, and one that marks shared memory.
constexpr int kAddressBits = 49;
constexpr std::uintptr_t kSharedBit = std::uintptr_t{1} << (kAddressBits - 1);
constexpr std::size_t kMostRegions = 16000;

/// Histories come in pages, since a strided operand may touch little of the range that it spans.
constexpr std::int64_t kPageGranules = 512;

/// As cudaMalloc aligns.
constexpr std::int64_t kAllocationAlignment = 256;

const char* verb_of(Use use) { return use == Use::Read ? "reads" : "writes"; }

const char* remedy_of(MissingSync gap) {
  if (gap == MissingSync::NewLaunch) return "in another block";
  return gap == MissingSync::Barrier ? "with no __syncthreads between"
                                     : "with no __syncwarp between";
}

}  // namespace

std::string Memory::Region::describe(std::int64_t offset) const {
  constexpr std::array kRoles{"the input", "the output",    "the in-place operand",
                              "scratch",   "shared memory", "the error flag"};
  return fmt::format(
      "byte {} of {}{}", offset, kRoles.at(static_cast<std::size_t>(role)),
      type ? fmt::format(" {}{}", name_of(type->dtype), to_string(type->sizes)) : "");
}

char* Memory::add(Region region, std::uintptr_t first_element) {
  if (regions_.size() == kMostRegions) {
    throw TooLarge(fmt::format("the simulator takes at most {} operands", kMostRegions));
  }
  const std::uintptr_t space = region.role == Role::Shared ? kSharedBit : 0;
  region.begin |= space;
  regions_.push_back(std::move(region));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a device address is no host pointer.
  return reinterpret_cast<char*>(regions_.size() << kAddressBits | space | first_element);
}

char* Memory::map(const TensorView& view, Role role) {
  const std::int64_t size = size_of(view.dtype);
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (int d = 0; d < view.rank() && view.numel() > 0; ++d) {
    (view.strides[d] < 0 ? lowest : highest) += (view.sizes[d] - 1) * view.strides[d] * size;
  }
  const auto first = reinterpret_cast<std::uintptr_t>(view.data);
  return add({role, first + lowest, view.numel() == 0 ? 0 : highest - lowest + size,
              log2_of(static_cast<int>(size)), view.type()},
             first);
}

char* Memory::allocate(std::int64_t count, std::int64_t element_size, Role role) {
  const std::int64_t bytes = count * element_size;
  auto storage = std::make_unique_for_overwrite<char[]>(bytes + kAllocationAlignment);
  const auto begin = static_cast<std::uintptr_t>(
      round_up(reinterpret_cast<std::intptr_t>(storage.get()), kAllocationAlignment));
  const int granule_bits = std::min(std::countr_zero(static_cast<std::uint64_t>(element_size)), 3);
  return add({role, begin, bytes, granule_bits, std::nullopt, std::move(storage)}, begin);
}

bool Memory::is_shared(const void* address) {
  return (reinterpret_cast<std::uintptr_t>(address) & kSharedBit) != 0;
}

void* Memory::host_address(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) & (kSharedBit - 1));
}

void* Memory::access(const void* address, int size, int alignment, Use use, int thread,
                     const char* is_value) {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  const std::size_t number = (bits >> kAddressBits) - 1;
  if (number >= regions_.size()) {
    throw Fault(FaultKind::OutOfBounds,
                fmt::format("{} at an address that is in no operand", verb_of(use)));
  }
  Region& region = regions_[number];
  const std::uintptr_t plain = bits & ((std::uintptr_t{1} << kAddressBits) - 1);
  const auto offset = static_cast<std::int64_t>(plain - region.begin);
  const auto fault = [&](FaultKind kind, const std::string& complaint) {
    return Fault(kind, fmt::format("{} {} bytes at {}, {}", verb_of(use), size,
                                   region.describe(offset), complaint));
  };
  if (offset < 0 || offset + size > region.bytes) {
    throw fault(FaultKind::OutOfBounds, fmt::format("which has {} bytes", region.bytes));
  }
  if ((plain & (alignment - 1)) != 0) {
    throw fault(FaultKind::Misaligned, fmt::format("which is not aligned to {} bytes", alignment));
  }
  if (region.role == Role::Input) {
    if (use != Use::Read) throw fault(FaultKind::WriteToInput, "which is read-only");
  } else {
    record(region, offset, size, use, thread, is_value);
  }
  return host_address(address);
}

Memory::History& Memory::history_of(Region& region, std::int64_t granule) {
  const std::int64_t granules = region.bytes >> region.granule_bits;
  if (region.pages.empty()) region.pages.resize(divide_up(granules, kPageGranules));
  std::vector<History>& page = region.pages[granule / kPageGranules];
  if (page.empty()) page.resize(std::min(granules, kPageGranules));
  return page[granule % kPageGranules];
}

void Memory::record(Region& region, std::int64_t offset, int size, Use use, int thread,
                    const char* is_value) {
  // Only in global memory does compute-sanitizer's initcheck object to padding.
  const bool skips_padding = use == Use::Write && region.role == Role::Scratch;
  const int granule = 1 << region.granule_bits;
  History* history = nullptr;
  const History* model = nullptr;
  History past;
  unsigned model_bytes = 0;
  for (int done = 0, count = 0; done < size; done += count) {
    const std::int64_t number = (offset + done) >> region.granule_bits;
    history = done == 0 || number % kPageGranules == 0 ? &history_of(region, number) : history + 1;
    const auto first = static_cast<int>((offset + done) & (granule - 1));
    count = std::min(size - done, granule - first);
    unsigned bytes = ((1U << count) - 1) << first;
    for (int i = 0; skips_padding && i < count; ++i) {
      if (is_value[done + i] == 0) bytes &= ~(1U << (first + i));
    }
    // The granules of a pack mostly have the same past, and so the same future.
    if (bytes == model_bytes && model != nullptr && std::memcmp(history, &past, sizeof past) == 0) {
      *history = *model;
      continue;
    }
    if (done + count < size) {
      past = *history;
      model = history;
      model_bytes = bytes;
    }
    advance(*history, region, offset + done - first, bytes, use, thread);
  }
}

void Memory::note_race(const Region& region, std::int64_t offset, Use use, int thread,
                       Stamp earlier, const char* verb) {
  if (race || (earlier.is_atomic != 0 && use == Use::Atomic)) return;
  race = fmt::format("thread {} {} {}, which thread {} {} {}", thread, verb_of(use),
                     region.describe(offset), earlier.thread, verb,
                     remedy_of(clock_.gap(earlier, thread)));
}

inline void Memory::advance(History& history, const Region& region, std::int64_t offset,
                            unsigned bytes, Use use, int thread) {
  // Each block's shared memory is its own, and starts unwritten.
  if (region.role == Role::Shared && !clock_.is_in_this_block(history.write)) history = {};
  const bool starts_written = region.role == Role::Flag || region.role == Role::InPlace;
  const unsigned unwritten = bytes & ~history.written;
  if (use != Use::Write && unwritten != 0 && !starts_written) {
    throw Fault(FaultKind::UnwrittenRead,
                fmt::format("reads {}, which nothing has written",
                            region.describe(offset + std::countr_zero(unwritten))));
  }
  history.written |= bytes;

  const auto check = [&](Stamp earlier, const char* verb) {
    if (clock_.gap(earlier, thread) != MissingSync::None)
      note_race(region, offset, use, thread, earlier, verb);
  };
  check(history.write, "wrote");
  const Stamp now = clock_.stamp(thread, use == Use::Atomic);
  if (use == Use::Read) {
    if (clock_.gap(history.read, thread) >= clock_.gap(history.other_read, thread))
      history.other_read = history.read;
    history.read = now;
    return;
  }
  check(history.read, "read");
  check(history.other_read, "read");
  // Of two atomics, keep the one that needs the stronger synchronisation, so that a later plain
  // access is checked against it.
  if (use == Use::Write || clock_.gap(history.write, thread) == MissingSync::None)
    history.write = now;
}

}  // namespace assay::cuda::sim
