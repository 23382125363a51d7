#include "dense/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/parallel.hpp"

namespace assay::cpu {
namespace {

/// An input's tile and an output's fit in a 32 KiB L1 cache together.
constexpr std::int64_t kTileBytes = 16 << 10;
/// A staged tile shares that cache with the memory that it is copied from and to.
constexpr std::int64_t kStagedTileBytes = 8 << 10;
/// A tile of columns that is read twice in a row stays in the L2 cache.
constexpr std::int64_t kRereadTileBytes = 128 << 10;
/// A group of up to this size stays in or near the L2 cache between passes.
constexpr std::int64_t kCachedGroupBytes = 1 << 20;
/// For a tile with fewer elements, the set-up costs more than copying one element at a time.
constexpr std::int64_t kSmallestTile = 96;
/// Pieces are multiples of this, the most lanes in a vector, so that they keep their alignment.
constexpr std::int64_t kPieceUnit = 16;
/// The shortest row that fold_short_rows takes, in bytes of the accumulator type. It is the side of
/// the squares that are transposed in registers.
constexpr std::int64_t kShortestShortRow = 16;
/// The longest line, in vectors, that the loop over rows sums within its error bound.
constexpr std::int64_t kMostRowVectors = 4096;

/// The key by which axes are sorted. Broadcast axes come last, since nothing is gained by walking
/// them first.
std::int64_t spread(const Axis& axis, int operand = 0) {
  const std::int64_t stride = axis.strides[operand];
  return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
}

/// Orders the axes from the densest, and joins those that every operand steps through as one.
void sort_and_merge(Axes& list) {
  if (list.count < 2) return;
  std::sort(list.axes.begin(), list.axes.begin() + list.count,
            [](const Axis& a, const Axis& b) { return spread(a) < spread(b); });
  int last = 0;
  for (int i = 1; i < list.count; ++i) {
    Axis& inner = list.axes[last];
    const bool continues = std::ranges::equal(
        inner.strides, list.axes[i].strides,
        [&](std::int64_t stride, std::int64_t outer) { return stride * inner.size == outer; });
    if (continues) {
      inner.size *= list.axes[i].size;
    } else {
      list.axes[++last] = list.axes[i];
    }
  }
  list.count = last + 1;
}

void collect_axes(const Problem& problem, Axes& reduced, Axes& kept) {
  const Dims& sizes = problem.operands[0]->sizes;
  int kept_before = 0;
  for (int d = 0; d < sizes.size(); ++d) {
    const bool is_reduced = contains(problem.dims, d);
    Axis axis{sizes[d], {}};
    for (int k = 0; k < kMaxOperands; ++k) {
      const TensorView* view = problem.operands[k];
      if (view == nullptr || sizes[d] == 1) continue;
      if (is_reduced && contains(problem.per_slice, k)) continue;
      axis.strides[k] =
          view->strides[view->rank() == sizes.size() ? d : kept_before] * size_of(view->dtype);
    }
    kept_before += is_reduced ? 0 : 1;
    Axes& list = is_reduced ? reduced : kept;
    if (axis.size > 1) list.axes[list.count++] = axis;
  }
  sort_and_merge(reduced);
  sort_and_merge(kept);
}

std::int64_t first_size(const Axes& list) { return list.count == 0 ? 1 : list.axes[0].size; }

/// Removes the densest axis from the list, or else the longest.
Axis take_axis(Axes& list, bool densest) {
  if (list.count == 0) return {1, {}};
  const auto end = list.axes.begin() + list.count--;
  const auto chosen = densest ? list.axes.begin()
                              : std::ranges::max_element(list.axes.begin(), end, {}, &Axis::size);
  const Axis axis = *chosen;
  std::copy(chosen + 1, end, chosen);
  return axis;
}

/// Splits an axis into even pieces of about `most` elements or fewer. A piece is shorter than
/// `least` only if it is the only one.
AxisSplit split_axis(std::int64_t size, std::int64_t most, std::int64_t least) {
  if (size <= most) return {size, size, 1};
  const std::int64_t unit = least > 1 || most >= kPieceUnit ? kPieceUnit : most >= 4 ? 4 : 1;
  const std::int64_t even = divide_up(size, divide_up(size, std::max(most / unit, {1}) * unit));
  const std::int64_t step = divide_up(even, unit) * unit;
  return {size, step, (size - least) / step + 1};
}

/// The tile size for ops that read nothing twice. Large tiles give long streams, which the hardware
/// prefetcher needs some pages to detect. The size is limited so that there are kFewestTiles tiles
/// to share among threads.
std::int64_t swept_tile_bytes(const Layout& layout, const Problem& problem) {
  constexpr std::int64_t kFewestTiles = 32;
  constexpr std::int64_t kLargestBytes = 1 << 20;
  const std::int64_t elements = problem.operands[0]->numel() / kFewestTiles;
  return std::clamp(std::min(elements, kLargestBytes) * layout.real_size, kRereadTileBytes,
                    kLargestBytes);
}

void cut_rows(Layout& layout, const Problem& problem, bool transposed) {
  const bool is_swept = layout.staged == 0 && problem.sweeps == 1;
  const std::int64_t tile_bytes = is_swept             ? swept_tile_bytes(layout, problem)
                                  : layout.staged != 0 ? kStagedTileBytes
                                                       : kTileBytes;
  const std::int64_t elements = tile_bytes / layout.real_size;
  // A transposed operand is read a whole cache line at a time only if this many slices go together.
  // Four swept ones are four streams that run on from tile to tile.
  const std::int64_t fewest_lines =
      std::min<std::int64_t>(layout.across.size, transposed ? kPieceUnit
                                                 : is_swept ? 4
                                                            : 1);
  layout.along_cut =
      split_axis(layout.along.size,
                 std::min(elements / fewest_lines, kMostRowVectors * layout.lanes), layout.lanes);
  const std::int64_t lines = std::clamp(elements / layout.along_cut.step, fewest_lines,
                                        SliceValues::kBytes / layout.real_size);
  layout.across_cut = split_axis(layout.across.size, lines, layout.short_rows ? layout.lanes : 1);
}

void cut_columns(Layout& layout, const Problem& problem) {
  const std::int64_t widest = SliceValues::kBytes / layout.real_size;
  const std::int64_t tile_bytes =
      problem.rereads_tiles ? kRereadTileBytes : swept_tile_bytes(layout, problem);
  std::int64_t elements = tile_bytes / layout.real_size;
  std::int64_t width = widest;
  if (layout.staged != 0) {
    elements = kStagedTileBytes / layout.real_size;
    width = std::clamp(elements / layout.along.size, 2 * kPieceUnit, widest);
  }
  layout.across_cut = split_axis(layout.across.size, width, layout.lanes);
  const std::int64_t lines = elements / std::max(layout.across_cut.step, layout.lanes);
  layout.along_cut = split_axis(layout.along.size, std::min(lines, kMostColumnLines), 1);
}

}  // namespace

Offsets Axes::offsets(std::int64_t position) const {
  Offsets result{};
  for (int i = 0; i < count && position != 0; ++i) {
    const std::int64_t index = position % axes[i].size;
    position /= axes[i].size;
    for (int k = 0; k < kMaxOperands; ++k) result[k] += index * axes[i].strides[k];
  }
  return result;
}

std::int64_t Axes::positions() const {
  std::int64_t result = 1;
  for (int i = 0; i < count; ++i) result *= axes[i].size;
  return result;
}

Layout::Layout(const Problem& problem, std::int64_t vector_bytes) {
  const DType dtype = problem.operands[0]->dtype;
  const DType real = !is_float(dtype) ? DType::I64 : dtype == DType::F64 ? dtype : DType::F32;
  real_size = size_of(real);
  lanes = std::max<std::int64_t>(vector_bytes / real_size, 1);

  collect_axes(problem, outer_reduced, outer_kept);
  const bool densest = first_size(outer_reduced) * first_size(outer_kept) >= kSmallestTile;
  along = take_axis(outer_reduced, densest);
  across = take_axis(outer_kept, densest);
  // Shorter rows are transposed, which costs less than merging the lanes of each in every fold.
  const std::int64_t shortest_row = (problem.sweeps > 3 ? 4 : 2) * std::max<std::int64_t>(lanes, 4);
  rows = across.size < lanes || across.size == 1
             ? along.size >= lanes
             : along.size >= shortest_row && spread(along) < spread(across);
  short_rows = problem.takes_short_rows && !rows && lanes > 1 && across.size >= lanes &&
               along.strides[0] == size_of(dtype) && along.size * real_size >= kShortestShortRow &&
               along.size < shortest_row && spread(along) < spread(across);
  rows = rows || short_rows;

  const Axis& vector_axis = rows ? along : across;
  unsigned full_size = 0;
  bool transposed = false;
  for (int k = 0; k < kMaxOperands; ++k) {
    if (problem.operands[k] == nullptr || contains(problem.per_slice, k)) continue;
    full_size |= 1U << k;
    const bool fills_a_vector = vector_axis.size >= lanes || short_rows;
    if (!fills_a_vector || vector_axis.strides[k] != size_of(dtype)) staged |= 1U << k;
    transposed = transposed || (spread(across, k) < spread(along, k) && along.strides[k] != 0);
  }
  // A loop takes all its operands in one dtype, and staging widens. With one lane, widening
  // inside each loop would gain little and take long to compile.
  if (dtype != real && (staged != 0 || problem.widens || lanes == 1)) staged = full_size;
  loop_dtype = staged != 0 ? real : dtype;

  if (rows) {
    cut_rows(*this, problem, transposed);
  } else {
    cut_columns(*this, problem);
  }
  groups = outer_kept.positions() * across_cut.pieces;
  tiles = outer_reduced.positions() * along_cut.pieces;
  slice_length = outer_reduced.positions() * along.size;
  group_bytes = slice_length * across_cut.step * real_size;
  cached = group_bytes <= kCachedGroupBytes;
}

}  // namespace assay::cpu
