#pragma once

#include <array>
#include <cstdint>

#include "base/off_stack.hpp"
#include "dense/layout.hpp"
#include "dense/plan.hpp"
#include "dense/scratch.hpp"
#include "dense/tile.hpp"

// Every dense op reduces along an axis and then maps along it. It is written as a few passes over
// a Group of slices, and knows nothing of strides, tiles or threads.
namespace assay::cpu {

class Group {
 public:
  /// An operand number that stands for the terms that a fold has saved. Only cached groups with one
  /// reduced dim can save terms.
  static constexpr int kSavedTerms = kMaxOperands;

  /// With `threads` above 1, each pass is itself split among that many.
  Group(const Schedule& schedule, int threads)
      : schedule_(schedule), layout_(schedule.layout_), threads_(threads) {}

  void move_to(std::int64_t group);

  std::int64_t slices() const { return slices_; }
  std::int64_t slice_length() const { return layout_.slice_length; }
  bool has_short_rows() const { return layout_.short_rows; }
  /// Whether the group is one tile of columns, so short that all its lines can be followed at once.
  bool has_short_columns() const;

  /// The pass reads the operands from number `inputs` on. Tiles are merged pairwise, so a sum's
  /// error grows only with the logarithm of their number.
  void fold(const Pass& pass, int inputs, const SliceValues* given, SliceValues* results);
  /// Writes the first operand.
  void map(const Pass& pass, int inputs, const SliceValues* given);

  /// Load and store an operand that has one value per slice.
  void read(int operand, SliceValues& stat) const;
  void write(SliceValues& stat, int operand) const;

 private:
  /// One thread's buffers for the tiles of staged operands.
  struct alignas(kCacheLine) Buffers {
    std::array<std::array<std::byte, kStagingBytes + 5 * kCacheLine>, kMaxOperands> tiles;
  };

  struct Sweep {
    const Pass& pass;
    int inputs;
    int output;  ///< Negative for none.
    const SliceValues* given;
  };

  Strided per_slice_block(int operand) const;
  void pad(SliceValues& stat) const;
  void prepare_to_save_terms();
  void fold_tiles(const Sweep& sweep, std::int64_t begin, std::int64_t end, SliceValues* results,
                  Buffers& buffers) const;
  void fold_in_threads(const Sweep& sweep, SliceValues* results) const;
  void run_tile(const Sweep& sweep, std::int64_t index, SliceValues* results,
                Buffers& buffers) const;
  bool streams_staged(const Strided& block) const;
  void write_staged(const Strided& block, Buffers& buffers, std::int64_t buffer_pitch) const;
  std::int64_t prefetch_distance(const Sweep& sweep, int operand, const Strided& block) const;

  const Schedule& schedule_;
  const Layout& layout_;
  int threads_;
  std::int64_t slices_ = 0;
  std::array<std::byte*, kMaxOperands> origins_{};
  Offsets to_next_group_{};
  unsigned swept_ = 0;  ///< Bit k is set once a pass has been over operand k in this group.
  bool saves_in_output_ = false;
  std::byte* kept_ = nullptr;
  Scratch scratch_;
  OffStack<Buffers> buffers_;
};

}  // namespace assay::cpu
