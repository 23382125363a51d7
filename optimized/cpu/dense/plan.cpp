#include "dense/plan.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "base/tuning.hpp"
#include "dense/group.hpp"
#include "dense/scratch.hpp"

namespace assay::cpu {
namespace {

/// With fewer rows the pipeline overlaps little, and it is faster to split each row among threads.
constexpr std::int64_t kFewestWholeRows = 4;
/// In bytes once widened. A reduction of shorter rows gains from merging the lanes of four
/// together.
constexpr std::int64_t kShortestWholeRow = 1 << 10;
/// Longer rows are worth splitting among threads.
constexpr std::int64_t kLongestWholeRow = 1 << 20;

}  // namespace

Schedule::Schedule(const Problem& problem, const TargetInfo& target)
    : problem_(problem), layout_(problem, target.vector_bytes) {
  int full_size = 1;
  for (int k = 0; k < kMaxOperands; ++k) {
    if (problem.operands[k] == nullptr) continue;
    staging_[k] = target.staging_for(problem.operands[k]->dtype);
    if (k > 0 && !contains(problem.per_slice, k)) ++full_size;
  }
  // The limit keeps products in range for huge broadcast views.
  bytes_ = std::min(problem.operands[0]->numel(), std::int64_t{1} << 48) *
           size_of(problem.operands[0]->dtype);
  const std::int64_t moved = bytes_ * full_size;
  prefetches_ = moved >= tuning().prefetches_from;
  prefetches_streams_ = prefetches_ && moved < tuning().prefetches_streams_below;
  // One sweep is a plain fold or a fill.
  const bool has_unbroken_lines =
      layout_.rows ? !layout_.short_rows : layout_.across_cut.pieces == 1;
  if (problem.sweeps == 1 && layout_.staged == 0 && layout_.outer_reduced.count == 0 &&
      has_unbroken_lines) {
    prefetches_ = prefetches_streams_;
  }
  // An op without inputs has no reads to overlap with the slower streaming stores, so it gains
  // from them only at twice the size.
  streams_ = !problem.is_reduction() && outgrows_cache(full_size == 1 ? moved / 2 : moved);
}

std::byte* Schedule::origin(int operand) const {
  // Only outputs are ever written through this.
  return static_cast<std::byte*>(const_cast<void*>(problem_.operands[operand]->data));
}

bool Schedule::has_whole_rows() const {
  const std::int64_t row_bytes = layout_.along.size * layout_.real_size;
  if (problem_.is_reduction() && row_bytes < kShortestWholeRow) return false;
  const bool fits = problem_.sweeps == 1 ? row_bytes <= kLongestWholeRow : layout_.cached;
  return layout_.rows && fits && layout_.staged == 0 && layout_.outer_reduced.count == 0 &&
         layout_.across.size >= kFewestWholeRows;
}

void Schedule::run(const Program& program) const {
  const int threads = threads_for(bytes_ * problem_.sweeps);
  if (program.on_rows != nullptr && has_whole_rows()) {
    run_rows(program, threads);
  } else if (program.on_wide_columns != nullptr && has_wide_columns()) {
    run_wide_columns(*program.on_wide_columns, threads);
  } else {
    run_groups(program, threads);
  }
  if (streams_) hwy::FlushStream();
}

/// Sets the operands of a tile of whole slices, the first of which is number `slice`.
void Schedule::point_at(const Offsets& outer, std::int64_t slice, std::int64_t ahead,
                        Tile& tile) const {
  const int output = problem_.is_reduction() ? 1 : 0;
  const Offsets& pitches = (layout_.rows ? layout_.across : layout_.along).strides;
  for (int k = 0, inputs = 0; k < kMaxOperands; ++k) {
    if (problem_.operands[k] == nullptr) continue;
    (k == output ? tile.out : tile.in[inputs++]) =
        Lines{origin(k) + outer[k] + slice * layout_.across.strides[k], pitches[k], ahead};
  }
}

void Schedule::run_rows(const Program& program, int threads) const {
  const Axis& across = layout_.across;
  const std::int64_t ahead = problem_.sweeps == 1 ? kStreamPrefetchBytes : kPrefetchBytes;
  const auto run_range = [&](std::int64_t begin, std::int64_t end) {
    Scratch scratch;
    std::byte* const row =
        scratch.reserve(program.rows_need_scratch ? layout_.along.size * layout_.real_size : 0);
    Tile tile{.length = layout_.along.size, .prefetches = prefetches_, .streams = streams_};
    for (; begin < end; begin += tile.lines) {
      const std::int64_t first = begin % across.size;
      tile.lines = std::min(end - begin, across.size - first);
      point_at(layout_.outer_kept.offsets(begin / across.size), first, ahead, tile);
      program.on_rows(tile, row);
    }
  };
  parallel_for(layout_.outer_kept.positions() * across.size, threads, run_range);
}

void Schedule::run_groups(const Program& program, int threads) const {
  // Threads take whole groups, unless splitting each pass would save a fifth of the time.
  int threads_per_pass = 1;
  if (threads > 1 && layout_.groups < 4 * threads) {
    const int inner = std::min<std::int64_t>(threads_for(layout_.group_bytes), layout_.tiles);
    if (5 * layout_.groups < 4 * inner * divide_up(layout_.groups, threads)) {
      threads_per_pass = inner;
    }
  }
  const auto run_range = [&](std::int64_t begin, std::int64_t end) {
    Group group(*this, threads_per_pass);
    for (std::int64_t index = begin; index < end; ++index) {
      group.move_to(index);
      program.on_group(group);
    }
  };
  parallel_for(layout_.groups, threads_per_pass > 1 ? 1 : threads, run_range);
}

}  // namespace assay::cpu
