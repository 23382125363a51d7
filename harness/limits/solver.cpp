#include "harness/limits/solver.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

namespace assay {
namespace {

/// Some milliseconds.
constexpr int kMostSolverSteps = 20000;

/// Branch and bound. A clause that is false over a whole range rules out all of it.
class Solver {
 public:
  Solver(std::span<const Expression> clauses, std::vector<Range>& ranges)
      : clauses_(clauses), ranges_(ranges) {}

  bool solve(std::span<const Target> targets) {
    if (targets.empty()) return may_hold();
    const Target& target = targets.front();
    Range& current = ranges_[target.variable];
    const Range whole = current;
    const auto nearest_in = [&](Range range) {
      return std::clamp(target.value, range.low, range.high);
    };
    const auto is_further = [&](Range a, Range b) {
      return std::pair(std::abs(nearest_in(a) - target.value), a.low) >
             std::pair(std::abs(nearest_in(b) - target.value), b.low);
    };
    std::priority_queue<Range, std::vector<Range>, decltype(is_further)> open(is_further);
    const auto add = [&](double low, double high) {
      if (low <= high) open.push({low, high});
    };
    const double start = nearest_in(whole);
    add(whole.low, start - 1);
    add(start, start);
    add(start + 1, whole.high);
    while (!open.empty() && ++steps_ < kMostSolverSteps) {
      const Range part = current = open.top();
      open.pop();
      if (!may_hold()) continue;
      if (part.is_point()) {
        if (solve(targets.subspan(1))) return true;
        continue;
      }
      const double middle = std::floor((part.low + part.high) / 2);
      add(part.low, middle);
      add(middle + 1, part.high);
    }
    current = whole;
    return false;
  }

 private:
  bool may_hold() const {
    return std::ranges::none_of(
        clauses_, [&](const Expression& clause) { return clause.evaluate(ranges_).is_false(); });
  }

  std::span<const Expression> clauses_;
  std::vector<Range>& ranges_;
  int steps_ = 0;
};

}  // namespace

std::optional<std::vector<Range>> solve_nearest(std::span<const Expression> clauses,
                                                std::vector<Range> ranges,
                                                std::span<const Target> targets) {
  if (!Solver(clauses, ranges).solve(targets)) return std::nullopt;
  return ranges;
}

}  // namespace assay
