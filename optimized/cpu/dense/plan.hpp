#pragma once

#include <array>
#include <cstdint>

#include "dense/layout.hpp"
#include "dense/tile.hpp"

namespace assay::cpu {

/// What a Schedule needs from the target.
struct TargetInfo {
  std::int64_t vector_bytes;
  Staging (*staging_for)(DType dtype);
};

class Group;

/// An op, for one target and dtype.
struct Program {
  void (*on_group)(Group& group);
  RowsKernel on_rows = nullptr;  ///< Does the same, faster, where the layout allows.
  bool rows_need_scratch = false;
};

/// Shares the slices of one call among threads.
class Schedule {
 public:
  /// `problem` outlives the schedule, and its first operand is not empty.
  Schedule(const Problem& problem, const TargetInfo& target);

  /// The dtype of the elements that the program's loops will see.
  DType loop_dtype() const { return layout_.loop_dtype; }
  bool is_cached() const { return layout_.cached; }

  void run(const Program& program) const;

 private:
  friend class Group;

  std::byte* origin(int operand) const;
  bool has_whole_rows() const;
  void run_rows(const Program& program, int threads) const;
  void run_groups(const Program& program, int threads) const;

  const Problem& problem_;
  Layout layout_;
  std::array<Staging, kMaxOperands> staging_;
  std::int64_t bytes_;  ///< The size of the first operand.
  bool prefetches_;
  bool streams_;
};

}  // namespace assay::cpu
