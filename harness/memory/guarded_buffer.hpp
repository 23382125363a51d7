#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "harness/case/call.hpp"
#include "harness/memory/poison.hpp"

namespace assay {

/// Which guard page an operand lies against, as closely as its byte offset allows.
enum class Placement { AtEnd, AtStart };

/// Whether an operand's gaps are so large that they are left unmapped, and so are not poisoned.
bool is_sparse(const Operand& operand);

/// The bytes at the start of a huge dense operand that its `tail` step leaves zero. They take no
/// memory as long as nothing reads them, so assay does not.
std::int64_t untouched_bytes(const Operand& operand);

/// Memory for one operand at a time, between two regions that fault on any access.
class GuardedBuffer {
 public:
  GuardedBuffer() = default;
  GuardedBuffer(GuardedBuffer&& other) noexcept;
  GuardedBuffer& operator=(GuardedBuffer&&) = delete;
  ~GuardedBuffer();

  /// Throws UsageError if the memory cannot be mapped.
  const OutputView& place(const Operand& operand, Placement placement);
  /// Gives a large mapping back to the system.
  void release_if_large();

  const OutputView& view() const { return view_; }
  Slack slack() const { return {slack_before_, slack_after_}; }

  /// Poisons the gaps and the slack at both ends, and the elements too if asked.
  void poison(const Poison& poison, bool with_elements);

  /// A hash of the elements, gaps and slack.
  std::uint64_t digest() const;

  /// Where the poison in the gaps or slack was first overwritten, such as "between the elements
  /// of".
  std::optional<std::string> find_damaged_poison() const;

  /// Such as "4 bytes past the end of", if `address` is in one of the guards.
  std::optional<std::string> describe_guard(const void* address) const;

 private:
  void unmap();
  std::string describe_position(const std::byte* address) const;
  std::byte* first() const { return static_cast<std::byte*>(view_.data); }

  std::byte* usable_ = nullptr;
  std::int64_t capacity_ = 0;

  OutputView view_;
  std::int64_t span_bytes_ = 0;
  std::int64_t untouched_bytes_ = 0;
  std::int64_t slack_before_ = 0;
  std::int64_t slack_after_ = 0;
  bool has_poisoned_gaps_ = false;
  bool sparse_ = false;
  std::uint64_t poison_bits_ = 0;
};

}  // namespace assay
