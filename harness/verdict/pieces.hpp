#pragma once

#include <deque>

#include "harness/edit/axis.hpp"
#include "harness/verdict/judge.hpp"

// A large case is too much for the oracle, which needs 40 bytes or more for each element.
namespace assay {

/// Positions [begin, end) along an independent axis, as a call of their own on the same memory.
class Piece {
 public:
  using AxisFinder = std::function<Axis(const Case&)>;

  Piece(const Call& whole, const AxisFinder& axis_of, std::int64_t begin, std::int64_t end);
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;

  const Call& call() const { return call_; }
  /// The piece's part of results that have the shapes of the whole call's outputs.
  std::vector<TensorView> cut(std::vector<TensorView> results) const;

 private:
  void copy_around_untouched_pages(std::size_t input);

  const Call& whole_;
  Case case_;
  Call call_;
  std::vector<OperandPosition> places_;
  std::vector<std::vector<std::byte>> copies_;
};

/// How a case is cut into pieces.
struct Split {
  Piece::AxisFinder axis_of;
  std::int64_t extent;
  std::int64_t length;  ///< Of each piece but the last.
};

/// Nothing if the op takes the case whole, or if it has no independent axis.
std::optional<Split> split_for_oracle(const Case& test_case);

Verdict judge_every_piece(const Call& call, const Kernel& kernel,
                          const std::vector<TensorView>& results, const Allowances& allowances,
                          const Split& split);

/// Judges several kernels on one call, as Judge does. A large call is cut into pieces, which are
/// judged side by side, and whose true values are kept for the next kernel.
class ParallelJudge {
 public:
  /// Calls its second argument on each number below the first, on any threads.
  using ParallelFor = std::function<void(std::size_t, const std::function<void(std::size_t)>&)>;

  ParallelJudge(const Call& call, const Allowances& allowances, int threads,
                ParallelFor parallel_for);

  /// A failed verdict also names the allowance that it needs, as Judge::name_allowance does.
  Verdict judge(const Kernel& kernel, const std::vector<TensorView>& results);

 private:
  const Call& call_;
  ParallelFor parallel_for_;
  std::optional<Split> split_;
  std::deque<Piece> pieces_;
  std::deque<Judge> judges_;  ///< One for each piece, or one for the whole call.
};

/// Whether fuzzing would take too long to judge all of it.
bool is_too_large_to_judge(const Case& test_case);

/// Judges the first, the last and two inner pieces along an independent axis, or the whole if the
/// case has none. The rest of the outputs is only searched for unwritten elements, and counts as
/// unproven.
Verdict judge_some_pieces(const Call& call, const Kernel& kernel,
                          const std::vector<TensorView>& results, const Allowances& allowances);

}  // namespace assay
