#include "dense/group.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "assay/multiples.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"

namespace assay::cpu {
namespace {

using Results = std::array<SliceValues, kMaxResults>;

/// The tiles under node `node` of the `depth`th level of the tree that halves [0, tiles).
std::pair<std::int64_t, std::int64_t> subtree(std::int64_t tiles, int depth, std::int64_t node) {
  std::int64_t begin = 0;
  std::int64_t end = tiles;
  for (int level = depth - 1; level >= 0; --level) {
    ((node >> level & 1) != 0 ? begin : end) = begin + (end - begin) / 2;
  }
  return {begin, end};
}

}  // namespace

void Group::move_to(std::int64_t group) {
  const AxisSplit& cut = layout_.across_cut;
  const std::int64_t piece = group % cut.pieces;
  const Offsets outer = layout_.outer_kept.offsets(group / cut.pieces);
  const bool wraps = piece + 1 == cut.pieces && layout_.outer_kept.count > 0;
  slices_ = cut.length(piece);
  swept_ = 0;
  for (int k = 0; k < kMaxOperands; ++k) {
    if (schedule_.problem_.operands[k] == nullptr) continue;
    const std::int64_t inner = piece * cut.step * layout_.across.strides[k];
    origins_[k] = schedule_.origin(k) + outer[k] + inner;
    to_next_group_[k] = group + 1 == layout_.groups ? 0
                        : wraps                     ? layout_.outer_kept.axes[0].strides[k] - inner
                                                    : slices_ * layout_.across.strides[k];
  }
}

bool Group::has_short_columns() const {
  // Beyond this many lines in memory, the hardware prefetcher loses track of them.
  constexpr std::int64_t kMostStreams = 8;
  return !layout_.rows && layout_.tiles == 1 &&
         layout_.slice_length <= (layout_.staged != 0 ? kMostShortLines : kMostStreams);
}

Strided Group::per_slice_block(int operand) const {
  return {origins_[operand], 0, layout_.across.strides[operand], 1, slices_};
}

/// Zeroes the values after the last slice. Loops read whole vectors, and garbage there could be
/// subnormal, which is slow.
void Group::pad(SliceValues& stat) const {
  std::memset(stat.bytes.data() + slices_ * layout_.real_size, 0, kCacheLine);
}

void Group::read(int operand, SliceValues& stat) const {
  schedule_.staging_[operand].gather(per_slice_block(operand), stat.bytes.data(), 0);
  pad(stat);
}

void Group::write(SliceValues& stat, int operand) const {
  schedule_.staging_[operand].scatter(per_slice_block(operand), stat.bytes.data(), 0);
}

std::int64_t Group::prefetch_distance(const Sweep& sweep, int operand, const Strided& block) const {
  // This group's data is already in the cache, so prefetch the next group.
  if (sweep.pass.is_whole_op || (layout_.cached && contains(swept_, operand))) {
    return to_next_group_[operand];
  }
  if (sweep.pass.reads_twice) {
    return layout_.rows ? block.length * block.step : block.lines * block.pitch;
  }
  const bool has_four_streams =
      sweep.pass.inputs == 0 || (sweep.pass.results > 0 && !sweep.pass.is_compute_bound);
  const std::int64_t bytes = has_four_streams ? kStreamPrefetchBytes : kPrefetchBytes;
  if (layout_.rows) return bytes;
  // A compute-bound fold takes four adjacent lines at a time, and prefetches the second band after
  // its own.
  const std::int64_t fewest_lines = sweep.pass.is_compute_bound ? 8 : 1;
  return block.pitch *
         std::max(fewest_lines, bytes / std::max<std::int64_t>(block.length * block.step, 1));
}

/// Only a block that is one run of memory is streamed.
bool Group::streams_staged(const Strided& block) const {
  const std::int64_t size = size_of(schedule_.problem_.operands[0]->dtype);
  return schedule_.streams_ && block.pitch == size && block.step == block.lines * size;
}

void Group::write_staged(const Strided& block, Buffers& buffers, std::int64_t buffer_pitch) const {
  const Staging& staging = schedule_.staging_[0];
  if (!streams_staged(block)) return staging.scatter(block, buffers.tiles[0].data(), buffer_pitch);
  // The inputs have been used, so the buffer of one is free.
  Strided packed = block;
  packed.data = buffers.tiles[1].data();
  staging.scatter(packed, buffers.tiles[0].data(), buffer_pitch);
  stream_copy(packed.data, block.data, block.length * block.step);
}

void Group::run_tile(const Sweep& sweep, std::int64_t index, SliceValues* results,
                     Buffers& buffers) const {
  const Layout& layout = layout_;
  const bool has_outer = index >= layout.along_cut.pieces;
  const std::int64_t piece = has_outer ? index % layout.along_cut.pieces : index;
  const Offsets outer =
      has_outer ? layout.outer_reduced.offsets(index / layout.along_cut.pieces) : Offsets{};
  const std::int64_t first = piece * layout.along_cut.step;
  const std::int64_t extent = layout.along_cut.length(piece);
  const std::int64_t lines = layout.rows ? slices_ : extent;
  const std::int64_t length = layout.rows ? extent : slices_;
  const std::int64_t padded_length = layout.short_rows ? length : std::max(length, layout.lanes);
  // Only staged operands and the saved terms of columns use a buffer. Other tiles skip the
  // division in round_up.
  const bool uses_buffer = layout.staged != 0 || (!layout.rows && kept_ != nullptr);
  const std::int64_t buffer_pitch =
      uses_buffer ? round_up(length, layout.lanes) * layout.real_size : 0;

  const auto block_of = [&](int k) {
    const std::int64_t along = layout.along.strides[k];
    const std::int64_t across = layout.across.strides[k];
    return Strided{origins_[k] + outer[k] + first * along, layout.rows ? across : along,
                   layout.rows ? along : across, lines, length};
  };
  const auto lines_of = [&](int operand, bool is_read) -> Lines {
    if (operand == kSavedTerms && !saves_in_output_) {
      if (!layout.rows) return {kept_ + first * buffer_pitch, buffer_pitch, 0};
      return {kept_ + first * layout.real_size, layout.along.size * layout.real_size, 0};
    }
    const int k = operand == kSavedTerms ? 0 : operand;
    const Strided block = block_of(k);
    if (!contains(layout.staged, k)) {
      return {block.data, block.pitch, prefetch_distance(sweep, k, block)};
    }
    std::byte* buffer = buffers.tiles[k].data();
    if (is_read && (layout.tiles > 1 || !contains(swept_, k))) {
      if (length < padded_length) std::memset(buffer, 0, lines * buffer_pitch);
      schedule_.staging_[k].gather(block, buffer, buffer_pitch);
    }
    if (k == 0 && !is_read && streams_staged(block)) return {buffer, buffer_pitch, 0};
    // A sweep over the buffer prefetches as many bytes of the operand's next tile.
    const std::int64_t next =
        layout.tiles > 1 ? extent * layout.along.strides[k] : to_next_group_[k];
    const auto distance =
        reinterpret_cast<std::intptr_t>(block.data) - reinterpret_cast<std::intptr_t>(buffer);
    return {buffer, buffer_pitch, distance + next};
  };

  Tile tile;
  tile.lines = lines;
  tile.length = padded_length;
  tile.prefetches = schedule_.prefetches_;
  tile.streams = schedule_.streams_ && !contains(layout.staged, 0);
  for (int i = 0; i < sweep.pass.inputs; ++i) tile.in[i] = lines_of(sweep.inputs + i, true);
  tile.out = sweep.output < 0 ? Lines{} : lines_of(sweep.output, false);
  (layout.rows ? sweep.pass.rows : sweep.pass.columns)(tile, sweep.given, results);
  if (sweep.output == 0 && contains(layout.staged, 0)) {
    write_staged(block_of(0), buffers, buffer_pitch);
  }
  for (int r = 0; r < sweep.pass.results; ++r) pad(results[r]);
}

void Group::fold_tiles(const Sweep& sweep, std::int64_t begin, std::int64_t end,
                       SliceValues* results, Buffers& buffers) const {
  if (end - begin == 1) return run_tile(sweep, begin, results, buffers);
  const std::int64_t middle = begin + (end - begin) / 2;
  fold_tiles(sweep, begin, middle, results, buffers);
  const OffStack<Results> later;
  fold_tiles(sweep, middle, end, later->data(), buffers);
  sweep.pass.merge(results, later->data(), slices_);
}

/// Threads take whole subtrees of the tree that fold_tiles walks, so the bits are the same.
void Group::fold_in_threads(const Sweep& sweep, SliceValues* results) const {
  const auto threads = static_cast<std::uint64_t>(threads_);
  // With four or more subtrees to a thread, it matters little that some threads get one more.
  const std::uint64_t wanted = std::has_single_bit(threads) ? threads : std::bit_ceil(4 * threads);
  const int depth = std::bit_width(std::min<std::uint64_t>(wanted, layout_.tiles)) - 1;
  const std::int64_t nodes = std::int64_t{1} << depth;
  const auto partials = std::make_unique_for_overwrite<Results[]>(nodes - 1);
  const auto partial = [&](std::int64_t node) {
    return node == 0 ? results : partials[node - 1].data();
  };
  parallel_for(nodes, threads_, [&](std::int64_t first, std::int64_t last) {
    const OffStack<Buffers> buffers;
    for (std::int64_t node = first; node < last; ++node) {
      const auto [begin, end] = subtree(layout_.tiles, depth, node);
      fold_tiles(sweep, begin, end, partial(node), *buffers);
    }
  });
  for (std::int64_t gap = 1; gap < nodes; gap *= 2) {
    for (std::int64_t node = 0; node < nodes; node += 2 * gap) {
      sweep.pass.merge(partial(node), partial(node + gap), slices_);
    }
  }
}

void Group::prepare_to_save_terms() {
  saves_in_output_ = size_of(layout_.loop_dtype) == layout_.real_size && !schedule_.streams_ &&
                     (layout_.tiles == 1 || !contains(layout_.staged, 0));
  if (saves_in_output_ || kept_ != nullptr) return;
  const AxisSplit& cut = layout_.across_cut;
  const std::int64_t most = std::max(cut.step, cut.length(cut.pieces - 1));
  kept_ = scratch_.reserve(layout_.along.size * layout_.real_size *
                           (layout_.rows ? most : round_up(most, layout_.lanes)));
}

void Group::fold(const Pass& pass, int inputs, const SliceValues* given, SliceValues* results) {
  if (pass.saves_terms) prepare_to_save_terms();
  const Sweep sweep{pass, inputs, pass.saves_terms ? kSavedTerms : -1, given};
  if (threads_ > 1) {
    fold_in_threads(sweep, results);
  } else {
    fold_tiles(sweep, 0, layout_.tiles, results, *buffers_);
  }
  swept_ |= ((1U << pass.inputs) - 1) << inputs;
  if (pass.saves_terms && saves_in_output_) swept_ |= 1U;
}

void Group::map(const Pass& pass, int inputs, const SliceValues* given) {
  const Sweep sweep{pass, inputs, 0, given};
  const auto map_tiles = [&](std::int64_t begin, std::int64_t end, Buffers& buffers) {
    for (std::int64_t index = begin; index < end; ++index) run_tile(sweep, index, nullptr, buffers);
  };
  if (threads_ == 1) return map_tiles(0, layout_.tiles, *buffers_);
  parallel_for(layout_.tiles, threads_, [&](std::int64_t begin, std::int64_t end) {
    const OffStack<Buffers> buffers;
    map_tiles(begin, end, *buffers);
  });
}

}  // namespace assay::cpu
