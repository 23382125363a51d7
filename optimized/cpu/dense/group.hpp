#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>

#include "dense/layout.hpp"
#include "dense/tile.hpp"

// Every dense op reduces along an axis and then maps along it. It is written as a few passes over
// a Group of slices, and knows nothing of strides, tiles or threads.
namespace assay::cpu {

/// What a Plan needs from the target.
struct Backend {
  std::int64_t vector_bytes;
  Staging (*staging_for)(DType dtype);
};

class Group;

class Plan {
 public:
  using Program = void (*)(Group& group);

  /// `problem` outlives the plan, and its first operand is not empty.
  Plan(const Problem& problem, const Backend& backend);

  /// The dtype of the elements that the passes will see.
  DType loop_dtype() const { return layout_.loop_dtype; }

  /// Calls `program` on every group.
  void run(Program program) const;

 private:
  friend class Group;

  const Problem& problem_;
  Layout layout_;
  std::array<Staging, kMaxOperands> staging_;
  std::int64_t bytes_;  ///< Of the first operand.
  bool streams_;
};

class Group {
 public:
  using Inputs = std::initializer_list<int>;

  /// Names, in place of an operand, the terms that fold_and_keep wrote.
  static constexpr int kKept = kMaxOperands;

  std::int64_t slices() const { return slices_; }
  std::int64_t slice_length() const { return layout_.slice_length; }
  /// Whether it is cheap to sweep the group again.
  bool is_cached() const { return layout_.cached; }

  /// Tiles are merged pairwise, so a sum's error grows only with the logarithm of their number.
  void fold(const Pass& pass, Inputs inputs, const Stat* given, Stat* results);
  /// Also saves each term, unrounded, for one later map. For cached groups with one reduced dim.
  void fold_and_keep(const Pass& pass, Inputs inputs, const Stat* given, Stat* results);
  /// Writes the first operand.
  void map(const Pass& pass, Inputs inputs, const Stat* given);

  /// For operands with one value per slice.
  void read(int operand, Stat& stat) const;
  void write(Stat& stat, int operand) const;

 private:
  friend class Plan;

  /// One thread's buffers for the tiles of staged operands.
  struct alignas(kCacheLine) Buffers {
    std::array<std::array<std::byte, kStagingBytes + 5 * kCacheLine>, kMaxOperands + 1> tiles;
  };

  struct Sweep {
    const Pass& pass;
    Inputs inputs;
    int output;  ///< Negative for none.
    const Stat* given;
  };

  /// With `threads` above 1, each pass is itself split among that many.
  Group(const Plan& plan, int threads) : plan_(plan), layout_(plan.layout_), threads_(threads) {}

  void move_to(std::int64_t group);
  Strided per_slice_block(int operand) const;
  void pad(Stat& stat) const;
  void fold_all(const Sweep& sweep, Stat* results);
  void fold_tiles(const Sweep& sweep, std::int64_t begin, std::int64_t end, Stat* results,
                  Buffers& buffers) const;
  void fold_in_threads(const Sweep& sweep, Stat* results) const;
  void run_tile(const Sweep& sweep, std::int64_t index, Stat* results, Buffers& buffers) const;
  std::int64_t prefetch_distance(const Sweep& sweep, int operand, const Strided& block) const;
  void mark_swept(const Sweep& sweep);

  const Plan& plan_;
  const Layout& layout_;
  int threads_;
  std::int64_t slices_ = 0;
  std::array<std::byte*, kMaxOperands> origins_{};
  Offsets to_next_group_{};
  unsigned swept_ = 0;  ///< Bit k is set once a pass has been over operand k in this group.
  bool keeps_in_output_ = false;
  std::byte* kept_ = nullptr;
  std::unique_ptr<std::byte[]> kept_on_heap_;
  Buffers buffers_;
};

}  // namespace assay::cpu
