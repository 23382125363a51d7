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
  // These do the same, faster, where the layout allows.
  RowsKernel on_rows = nullptr;
  bool rows_need_scratch = false;
  const WideColumnKernels* on_wide_columns = nullptr;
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
  bool has_wide_columns() const;
  void point_at(const Offsets& outer, std::int64_t slice, std::int64_t ahead, Tile& tile) const;
  void run_rows(const Program& program, int threads) const;
  void run_wide_columns(const WideColumnKernels& kernels, int threads) const;
  void run_groups(const Program& program, int threads) const;

  const Problem& problem_;
  Layout layout_;
  std::array<Staging, kMaxOperands> staging_;
  std::int64_t bytes_;  ///< The size of the first operand.
  bool prefetches_;
  bool prefetches_streams_;  ///< For a loop that only follows four unbroken streams.
  bool streams_;
};

}  // namespace assay::cpu
