// Shares blocks of wide columns among threads. A block is cut into slabs, which are runs of
// columns, and a slab into parts, which are runs of lines. Threads take whole slabs or else parts,
// and never short pieces of one line, where each core's prefetcher would fetch the other's memory.

#include <algorithm>
#include <bit>
#include <cstring>

#include "assay/multiples.hpp"
#include "base/parallel.hpp"
#include "dense/plan.hpp"
#include "dense/scratch.hpp"

namespace assay::cpu {
namespace {

/// In bytes once widened. A slab's results then stay in the L2 cache.
constexpr std::int64_t kWidestSlab = 64 << 10;
/// Threads that only read may share a line in pieces of this many bytes, which saves merging parts.
constexpr std::int64_t kNarrowestReadSlab = 6 << 10;
/// Slabs start at multiples of this many columns, which are whole cache lines and whole vectors.
constexpr std::int64_t kColumnUnit = 64;
/// With this many slabs, threads have enough to share without parts.
constexpr std::int64_t kManySlabs = 32;
/// A smaller part costs more to merge, from another core's cache too, than a second thread gains.
constexpr std::int64_t kSmallestFoldedPart = 512 << 10;
/// For parts that are only written, and need no merging.
constexpr std::int64_t kSmallestWrittenPart = 64 << 10;
/// Parts are merged in order, so a term passes through at most 3 + 65 + 15 additions.
constexpr std::int64_t kMostParts = 16;

AxisSplit split_evenly(std::int64_t size, std::int64_t pieces, std::int64_t unit) {
  const std::int64_t step = round_up(divide_up(size, pieces), unit);
  return {size, step, divide_up(size, step)};
}

/// Into `finer` times as many slabs as their width calls for.
AxisSplit cut_slabs(const Layout& layout, std::int64_t finer = 1) {
  const std::int64_t width = layout.across.size;
  const std::int64_t fewest = divide_up(width * layout.real_size, kWidestSlab);
  AxisSplit cut = split_evenly(width, finer * (fewest == 1 ? 1 : round_up(fewest, 2)), kColumnUnit);
  // The loops need a whole vector.
  if (cut.length(cut.pieces - 1) < kColumnUnit) --cut.pieces;
  return cut;
}

/// A part has at least `part_bytes`, and two bands of four lines.
AxisSplit cut_parts(std::int64_t lines, std::int64_t line_bytes, std::int64_t part_bytes,
                    std::int64_t slabs) {
  const std::int64_t wanted =
      slabs >= kManySlabs ? 1 : std::min({lines / 8, lines * line_bytes / part_bytes, kMostParts});
  const std::uint64_t fewest = divide_up(lines, kMostColumnLines);
  const std::uint64_t parts =
      std::max(std::bit_floor(static_cast<std::uint64_t>(wanted)), std::bit_ceil(fewest));
  return split_evenly(lines, static_cast<std::int64_t>(parts), 4);
}

}  // namespace

bool Schedule::has_wide_columns() const {
  if (layout_.rows || layout_.staged != 0 || layout_.outer_reduced.count > 0) return false;
  const Offsets& steps = layout_.across.strides;
  for (int k = 1; k < kMaxOperands; ++k) {
    if (problem_.operands[k] != nullptr && steps[k] != steps[0]) return false;
  }
  return layout_.across_cut.pieces > 1 && layout_.along.size <= kMostParts * kMostColumnLines;
}

void Schedule::run_wide_columns(const WideColumnKernels& kernels, int threads) const {
  const std::int64_t blocks = layout_.outer_kept.positions();
  const bool folds = kernels.merge != nullptr;
  AxisSplit columns = cut_slabs(layout_);
  // The parts depend on the shape alone, and no result depends on the slabs.
  const AxisSplit lines =
      cut_parts(layout_.along.size, (columns.step + kColumnUnit) * layout_.real_size,
                folds ? kSmallestFoldedPart / problem_.sweeps : kSmallestWrittenPart,
                blocks * columns.pieces);
  const std::int64_t parts = lines.pieces;
  const auto is_uneven = [&] {
    return blocks * columns.pieces % threads != 0 &&
           blocks * columns.pieces < std::int64_t{8} * threads;
  };
  if (problem_.is_reduction() && is_uneven() &&
      columns.step * layout_.real_size >= threads * kNarrowestReadSlab) {
    columns = cut_slabs(layout_, threads);
  }
  const std::int64_t slabs = blocks * columns.pieces;
  const std::int64_t slab_bytes = (columns.step + kColumnUnit) * layout_.real_size;

  // For the parts [first, last) of a slab.
  const auto tile_of = [&](std::int64_t slab, std::int64_t first, std::int64_t last) {
    const std::int64_t piece = slab % columns.pieces, line = first * lines.step;
    Tile tile{.lines = std::min(last * lines.step, lines.size) - line,
              .length = columns.length(piece),
              .prefetches = prefetches_streams_,
              .streams = streams_};
    point_at(layout_.outer_kept.offsets(slab / columns.pieces), piece * columns.step,
             kStreamPrefetchBytes, tile);
    for (Lines* operand : {tile.in.data(), &tile.out}) operand->data += line * operand->pitch;
    return tile;
  };

  // If threads share slabs, all parts are folded before any is merged.
  const bool shares_slabs = parts > 1 && is_uneven();
  Scratch shared;
  std::byte* folded = nullptr;
  if (shares_slabs && folds) {
    folded = shared.reserve(slabs * parts * slab_bytes);
    parallel_for(slabs * parts, threads, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        kernels.collect(tile_of(i / parts, i % parts, i % parts + 1), folded + i * slab_bytes);
      }
    });
    if (problem_.is_reduction()) threads = threads_for(slabs * parts * slab_bytes);
  }

  const auto collect_slab = [&](std::int64_t slab, std::byte* values, std::byte* spare) {
    for (std::int64_t part = 0; part < (folds ? parts : 1); ++part) {
      const Tile tile = tile_of(slab, part, part + 1);
      std::byte* found = part == 0 ? values : spare;
      if (folded == nullptr) {
        kernels.collect(tile, found);
      } else {
        found = folded + (slab * parts + part) * slab_bytes;
        if (part == 0) std::memcpy(values, found, slab_bytes);
      }
      if (part > 0) kernels.merge(values, found, tile.length);
    }
  };

  // A task writes this many parts. A reduction's output is one line.
  const std::int64_t task_parts = shares_slabs && !problem_.is_reduction() ? 1 : parts;
  parallel_for(slabs * parts / task_parts, threads, [&](std::int64_t begin, std::int64_t end) {
    Scratch scratch;
    std::byte* const values = scratch.reserve(2 * slab_bytes);
    for (std::int64_t at = begin * task_parts; at < end * task_parts;) {
      const std::int64_t slab = at / parts;
      const std::int64_t stop = std::min(end * task_parts, (slab + 1) * parts);
      collect_slab(slab, values, values + slab_bytes);
      Tile tile = tile_of(slab, at - slab * parts, stop - slab * parts);
      if (problem_.is_reduction()) tile.lines = 1;
      kernels.write(tile, values, lines.size);
      at = stop;
    }
  });
}

}  // namespace assay::cpu
