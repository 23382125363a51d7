#include "dense/plan.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#include "base/caches.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "dense/group.hpp"
#include "dense/scratch.hpp"

namespace assay::cpu {
namespace {

/// With fewer rows the pipeline overlaps little, and it is faster to split each row among threads.
constexpr std::int64_t kFewestWholeRows = 4;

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
  // Within the cache, the hardware prefetcher does better alone.
  prefetches_ = bytes_ * full_size >= kCachedBytes;
  streams_ = outgrows_cache(bytes_ * full_size);
}

std::byte* Schedule::origin(int operand) const {
  // Stage outputs are ever written through this.
  return static_cast<std::byte*>(const_cast<void*>(problem_.operands[operand]->data));
}

bool Schedule::has_whole_rows() const {
  return layout_.rows && layout_.cached && layout_.staged == 0 &&
         layout_.outer_reduced.count == 0 && layout_.across.size >= kFewestWholeRows;
}

void Schedule::run(const Program& program) const {
  const int threads = threads_for(bytes_ * problem_.sweeps);
  if (program.on_rows != nullptr && has_whole_rows()) {
    run_rows(program, threads);
  } else {
    run_groups(program, threads);
  }
  if (streams_) hwy::FlushStream();
}

void Schedule::run_rows(const Program& program, int threads) const {
  const Axis& across = layout_.across;
  const auto run_range = [&](std::int64_t begin, std::int64_t end) {
    Scratch scratch;
    std::byte* const row =
        scratch.reserve(program.rows_need_scratch ? layout_.along.size * layout_.real_size : 0);
    Tile tile{.length = layout_.along.size, .prefetches = prefetches_, .streams = streams_};
    for (; begin < end; begin += tile.lines) {
      const Offsets outer = layout_.outer_kept.offsets(begin / across.size);
      const std::int64_t first = begin % across.size;
      tile.lines = std::min(end - begin, across.size - first);
      for (int k = 0; k < kMaxOperands && problem_.operands[k] != nullptr; ++k) {
        (k == 0 ? tile.out : tile.in[k - 1]) = Lines{
            origin(k) + outer[k] + first * across.strides[k], across.strides[k], kPrefetchBytes};
      }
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
