#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/limits/expression.hpp"

namespace assay {

/// A variable that the solver chooses, and the whole number that it should be near.
struct Target {
  int variable;
  double value;
};

/// Narrows each target's range to one whole number so that no clause is false. Earlier targets get
/// nearer to their values than later ones. Nothing if a search of limited length finds no way.
std::optional<std::vector<Range>> solve_nearest(std::span<const Expression> clauses,
                                                std::vector<Range> ranges,
                                                std::span<const Target> targets);

}  // namespace assay
