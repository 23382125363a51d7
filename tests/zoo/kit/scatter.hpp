#pragma once

#include <algorithm>
#include <vector>

#include "kit/steps.hpp"

namespace assay::zoo {

/// `scale` times row `source` of a gradient is added to row `target` of a table.
struct Addend {
  Index target;
  Index source;
  double scale = 1;
};

/// By target, and otherwise in the order given.
void sort_addends(std::vector<Addend>& addends);

/// Writes all `rows` rows of `out`, each as the sum of its sorted addends.
template <class T>
void scatter(const Steps<T>& s, const std::vector<Addend>& addends, const Table& grad,
             const Table& out, Index rows) {
  if (out.first.size == 0) return;
  s.grid(rows, [&](Index begin, Index end) {
    auto next = std::partition_point(addends.begin(), addends.end(),
                                     [&](const Addend& addend) { return addend.target < begin; });
    std::vector<ScaledRow<T>> terms;
    for (Index row = begin; row < end; ++row) {
      terms.clear();
      for (; next != addends.end() && next->target == row; ++next) {
        terms.push_back({s.row(grad, next->source), T(next->scale)});
      }
      s.pool(s, terms, 1, s.row(out, row));
    }
  });
}

}  // namespace assay::zoo
