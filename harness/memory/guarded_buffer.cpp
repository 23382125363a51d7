#include "harness/memory/guarded_buffer.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <string_view>
#include <utility>

#include "assay/multiples.hpp"
#include "harness/case/patterns.hpp"
#include "harness/case/traverse.hpp"
#include "system/memory_limits.hpp"
#include "system/shared_regions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

/// A multiple of every page size.
constexpr std::int64_t kGranule = 64 << 10;
/// A wide guard also catches an access that is off by whole rows. It costs only addresses.
const std::int64_t kGuardBytes = mapping_limit_bytes() ? kGranule : 16 << 20;
/// Larger mappings are freed when the next operand does not need them.
constexpr std::int64_t kMaxKeptBytes = 16 << 20;
constexpr std::int64_t kHugePagesFrom = std::int64_t{2} << 30;
/// Poisoned bytes on the side that does not touch a guard: four of the widest vectors.
constexpr std::int64_t kSlackBytes = 256;

void fill_bits(std::byte* begin, std::int64_t bytes, std::int64_t size, std::uint64_t bits) {
  for (std::int64_t filled = size; filled < 8; filled *= 2) bits |= bits << 8 * filled;
  std::int64_t at = 0;
  for (; at + 8 <= bytes; at += 8) std::memcpy(begin + at, &bits, 8);
  std::memcpy(begin + at, &bits, bytes - at);
}

std::uint64_t hash_bytes(const void* begin, std::int64_t bytes) {
  return std::hash<std::string_view>()({static_cast<const char*>(begin), std::size_t(bytes)});
}

}  // namespace

bool is_sparse(const Operand& operand) {
  const std::int64_t span = operand.span();
  return span > (std::int64_t{1} << 26) && span / 64 > operand.numel();
}

std::int64_t untouched_bytes(const Operand& operand) {
  const std::int64_t zeros = leading_zeros(operand.values, operand.numel());
  const bool is_huge = zeros > (std::int64_t{1} << 26) && operand.view().is_contiguous();
  return is_huge ? zeros * size_of(operand.dtype) : 0;
}

GuardedBuffer::GuardedBuffer(GuardedBuffer&& other) noexcept
    : usable_(std::exchange(other.usable_, nullptr)),
      capacity_(std::exchange(other.capacity_, 0)) {}

GuardedBuffer::~GuardedBuffer() { unmap(); }

void GuardedBuffer::unmap() {
  if (usable_ == nullptr) return;
  remove_shared_region(usable_);
  munmap(usable_ - kGuardBytes, capacity_ + 2 * kGuardBytes);
  usable_ = nullptr;
  capacity_ = 0;
}

void GuardedBuffer::release_if_large() {
  if (capacity_ > kMaxKeptBytes) unmap();
}

const OutputView& GuardedBuffer::place(const Operand& operand, Placement placement) {
  span_bytes_ = operand.span() * size_of(operand.dtype);
  const std::int64_t block = round_up(operand.byte_offset + span_bytes_, kBaseAlignment);
  std::int64_t wanted = round_up(block + kSlackBytes, kGranule);
  if (wanted <= kMaxKeptBytes)
    wanted = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(wanted));

  if (wanted > capacity_ || (capacity_ > kMaxKeptBytes && wanted != capacity_)) {
    unmap();
    void* const mapping = mmap(nullptr, wanted + 2 * kGuardBytes, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping != MAP_FAILED) {
      usable_ = static_cast<std::byte*>(mapping) + kGuardBytes;
      capacity_ = wanted;
    }
    if (mapping == MAP_FAILED || !open_between_guards(usable_, wanted, kGuardBytes)) {
      const int error = errno;
      unmap();
      throw UsageError(fmt::format("cannot map {} MiB for {}: {}", wanted >> 20, operand.name,
                                   std::strerror(error)));
    }
    // Faulting in gigabytes page by page would take longer than the kernel.
    if (wanted > kHugePagesFrom && !is_sparse(operand)) madvise(usable_, wanted, MADV_HUGEPAGE);
  }

  const std::int64_t start =
      (placement == Placement::AtEnd ? capacity_ - block : 0) + operand.byte_offset;
  view_ = operand.view();
  view_.data = usable_ + start;
  slack_before_ = std::min(start, kSlackBytes);
  slack_after_ = std::min(capacity_ - start - span_bytes_, kSlackBytes);
  sparse_ = is_sparse(operand);
  untouched_bytes_ = untouched_bytes(operand);
  has_poisoned_gaps_ = !sparse_ && !view_.is_contiguous();
  return view_;
}

void GuardedBuffer::poison(const Poison& poison, bool with_elements) {
  const std::int64_t size = size_of(view_.dtype);
  poison_bits_ = poison.bits(view_.dtype);
  fill_bits(first() - slack_before_, slack_before_, size, poison_bits_);
  fill_bits(first() + span_bytes_, slack_after_, size, poison_bits_);
  if (has_poisoned_gaps_ || (with_elements && !sparse_)) {
    fill_bits(first(), span_bytes_, size, poison_bits_);
  } else if (with_elements) {
    for_each_element(view_, [&](void* element) { std::memcpy(element, &poison_bits_, size); });
  }
}

std::uint64_t GuardedBuffer::digest() const {
  if (untouched_bytes_ > 0) {
    return hash_bytes(first() - slack_before_, slack_before_) * 3 ^
           hash_bytes(first() + untouched_bytes_, span_bytes_ - untouched_bytes_ + slack_after_);
  }
  if (!sparse_) {
    return hash_bytes(first() - slack_before_, slack_before_ + span_bytes_ + slack_after_);
  }
  const std::vector<std::byte> elements = dense_bytes(view_);
  return hash_bytes(elements.data(), std::ssize(elements)) ^
         hash_bytes(first() - slack_before_, slack_before_) * 3 ^
         hash_bytes(first() + span_bytes_, slack_after_) * 5;
}

std::optional<std::string> GuardedBuffer::find_damaged_poison() const {
  const std::int64_t size = size_of(view_.dtype);
  const auto is_damaged = [&](std::int64_t at) {
    return load_bits(size, first() + at) != poison_bits_;
  };
  for (std::int64_t at = span_bytes_; at < span_bytes_ + slack_after_; at += size) {
    if (is_damaged(at)) return describe_position(first() + at);
  }
  for (std::int64_t at = -size; at >= -slack_before_; at -= size) {
    if (is_damaged(at)) return describe_position(first() + at);
  }
  if (!has_poisoned_gaps_) return std::nullopt;

  std::vector<bool> is_element(span_bytes_ / size);
  Cursor<void> cursor(view_);
  for (std::int64_t left = view_.numel(); left > 0; --left, cursor.advance()) {
    is_element[cursor.offset()] = true;
  }
  for (std::int64_t i = 0; i < std::ssize(is_element); ++i) {
    if (is_damaged(i * size) && !is_element[i]) return describe_position(first() + i * size);
  }
  return std::nullopt;
}

std::string GuardedBuffer::describe_position(const std::byte* address) const {
  const std::int64_t at = address - first();
  if (at < 0) return fmt::format("{} bytes before the start of", -at);
  if (at == span_bytes_) return "just past the end of";
  if (at > span_bytes_) return fmt::format("{} bytes past the end of", at - span_bytes_);
  return fmt::format("at element offset {}, between the elements of", at / size_of(view_.dtype));
}

std::optional<std::string> GuardedBuffer::describe_guard(const void* address) const {
  const auto at = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) -
                                            reinterpret_cast<std::uintptr_t>(usable_));
  if (usable_ == nullptr || at < -kGuardBytes || at >= capacity_ + kGuardBytes) return std::nullopt;
  return describe_position(static_cast<const std::byte*>(address));
}

}  // namespace assay
