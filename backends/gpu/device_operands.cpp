#include "backends/gpu/device_operands.hpp"

#include <algorithm>
#include <cstring>

#include "backends/gpu/runtime.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/traverse.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/memory/guarded_buffer.hpp"

namespace assay::device {
namespace {

/// A larger block is freed after its case.
constexpr std::int64_t kMostKeptBytes = 16 << 20;
constexpr std::int64_t kHostPageBytes = 4096;

std::int64_t remainder_of(const void* address, std::int64_t step) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % step);
}

Block guarded_block(std::vector<Block>& kept, std::size_t operand, std::int64_t bytes) {
  if (bytes > kMostKeptBytes) return allocate_guarded(bytes);
  if (kept.size() <= operand) kept.resize(operand + 1);
  Block& block = kept[operand];
  if (block.data.use_count() != 1 || block.bytes < bytes) block = allocate_guarded(bytes);
  return block;
}

void copy_bytes(void* to, const void* from, std::int64_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, kind, open_gpu().stream), "cudaMemcpyAsync");
}

}  // namespace

DeviceOperands::DeviceOperands(const Call& host, DeviceMemoryCache& store)
    : host_(host), device_{host.test_case, host.inputs, host.outputs} {
  std::erase_if(store.resident, [](const auto& entry) { return entry.second.expired(); });
  const auto move_to_device = [&](auto& view) {
    copies_.push_back(place(copies_.size(), view, store));
    view.data = copies_.back().device;
  };
  std::ranges::for_each(device_.inputs, move_to_device);
  std::ranges::for_each(device_.outputs, move_to_device);
  for (std::size_t i = 0; i < host.inputs.size(); ++i) {
    if (!copies_[i].is_shared) transfer(copies_[i], true);
  }
}

/// A sparse operand's gaps are unmapped on the host, so only pages with elements are copied.
std::vector<DeviceOperands::ByteRange> DeviceOperands::ranges_of(const Operand& operand,
                                                                 const TensorView& view,
                                                                 Slack slack) {
  const std::int64_t span = operand.span() * size_of(operand.dtype);
  if (!is_sparse(operand)) return {{-slack.before, span + slack.after}};

  std::vector<std::int64_t> pages;
  for_each_element(view, [&](const void* element) {
    const std::int64_t page = static_cast<const char*>(element) -
                              static_cast<const char*>(view.data) -
                              remainder_of(element, kHostPageBytes);
    if (pages.empty() || pages.back() != page) pages.push_back(page);
  });
  std::ranges::sort(pages);
  std::vector<ByteRange> ranges{{-slack.before, 0}};
  for (const std::int64_t page : pages) {
    if (page > ranges.back().end) ranges.push_back({page, page});
    ranges.back().end = page + kHostPageBytes;
  }
  ranges.back().end = span + slack.after;
  return ranges;
}

DeviceOperands::Copy DeviceOperands::place(std::size_t operand, const TensorView& view,
                                           DeviceMemoryCache& store) const {
  const bool is_guarded = !host_.slack.empty();
  const Slack slack = is_guarded ? host_.slack[operand] : Slack{};
  Copy copy{.host = static_cast<std::byte*>(const_cast<void*>(view.data)),
            .ranges = ranges_of(host_.test_case->operand(operand), view, slack)};
  const std::int64_t end = copy.ranges.back().end;

  if (is_guarded) {
    const Block block = guarded_block(store.guarded, operand, slack.before + end);
    copy.memory = block.data;
    copy.device =
        block.data.get() + (slack.after < slack.before ? block.bytes - end : slack.before);
    return copy;
  }
  const bool is_resident =
      operand < host_.inputs.size() || is_working_copy(*host_.test_case, operand);
  const std::int64_t lead = remainder_of(view.data, kBaseAlignment);
  if (is_resident) copy.memory = store.resident[view.data].lock();
  copy.is_shared = copy.memory != nullptr;
  if (!copy.is_shared) copy.memory = allocate(lead + end).data;
  if (is_resident) store.resident[view.data] = copy.memory;
  copy.device = copy.memory.get() + lead;
  return copy;
}

void DeviceOperands::transfer(const Copy& copy, bool to_device) {
  for (const auto [begin, end] : copy.ranges) {
    if (to_device) {
      copy_bytes(copy.device + begin, copy.host + begin, end - begin, cudaMemcpyHostToDevice);
    } else {
      copy_bytes(copy.host + begin, copy.device + begin, end - begin, cudaMemcpyDeviceToHost);
    }
  }
}

bool DeviceOperands::is_unchanged(const Copy& copy) {
  constexpr std::int64_t kPieceBytes = 16 << 20;
  std::vector<std::byte> piece;
  for (const auto [begin, end] : copy.ranges) {
    for (std::int64_t at = begin; at < end; at += kPieceBytes) {
      piece.resize(std::min(kPieceBytes, end - at));
      copy_bytes(piece.data(), copy.device + at, std::ssize(piece), cudaMemcpyDeviceToHost);
      wait_for_device();
      if (std::memcmp(piece.data(), copy.host + at, piece.size()) != 0) return false;
    }
  }
  return true;
}

void DeviceOperands::send_outputs() const {
  for (std::size_t i = host_.inputs.size(); i < copies_.size(); ++i) transfer(copies_[i], true);
}

void DeviceOperands::restore_working_copies(std::set<const void*>& restored,
                                            cudaStream_t stream) const {
  const Case& test_case = *host_.test_case;
  for (std::size_t i = count_returned(test_case); i < host_.outputs.size(); ++i) {
    const Copy& copy = copies_[host_.inputs.size() + i];
    if (!restored.insert(copy.device).second) continue;
    const std::byte* const source = copies_[source_of_copy(test_case, i)].device;
    for (const auto [begin, end] : copy.ranges) {
      if (begin == end) continue;
      check(cudaMemcpyAsync(copy.device + begin, source + begin, end - begin,
                            cudaMemcpyDeviceToDevice, stream),
            "cudaMemcpyAsync");
    }
  }
}

void DeviceOperands::fetch() const {
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    if (!host_.slack.empty() || i >= host_.inputs.size()) {
      transfer(copies_[i], false);
    } else if (!is_unchanged(copies_[i])) {
      throw FatalFault(FailureKind::Memory,
                       "changed the input " + operand_label(*host_.test_case, i));
    }
  }
  wait_for_device();
}

}  // namespace assay::device
