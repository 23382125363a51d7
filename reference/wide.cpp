#include "wide.hpp"

#include <algorithm>
#include <limits>

namespace assay::reference {

Wide reduce_reals(Reduction reduction, const TensorView& view) {
  const std::int64_t n = view.numel();
  if (reduction == Reduction::Prod) {
    Wide product = 1;
    for (std::int64_t i = 0; i < n; ++i) product *= get(view, i);
    return product;
  }
  if (is_extremum(reduction)) {
    const bool max = reduction == Reduction::Max;
    Wide best = (max ? -1 : 1) * std::numeric_limits<Wide>::infinity();
    for (std::int64_t i = 0; i < n; ++i) {
      const Wide x = get(view, i);
      if (std::isnan(x)) return x;
      best = max ? std::max(best, x) : std::min(best, x);
    }
    return best;
  }
  Sum sum;
  for (std::int64_t i = 0; i < n; ++i) sum += get(view, i);
  return reduction == Reduction::Mean ? sum.value() / n : sum.value();
}

std::int64_t reduce_integers(Reduction reduction, const TensorView& view) {
  const std::int64_t n = view.numel();
  if (is_extremum(reduction)) {
    const bool max = reduction == Reduction::Max;
    using Limits = std::numeric_limits<std::int64_t>;
    std::int64_t best = max ? Limits::min() : Limits::max();
    for (std::int64_t i = 0; i < n; ++i) {
      best = max ? std::max(best, integer_at(view, i)) : std::min(best, integer_at(view, i));
    }
    return best;
  }
  std::uint64_t result = reduction == Reduction::Prod ? 1 : 0;
  for (std::int64_t i = 0; i < n; ++i) {
    const auto x = static_cast<std::uint64_t>(integer_at(view, i));
    result = reduction == Reduction::Prod ? result * x : result + x;
  }
  return static_cast<std::int64_t>(result);
}

void share_among_ties(Wide grad, const TensorView& self, Wide extremum, const OutputView& out) {
  const std::int64_t n = self.numel();
  Wide ties = 0;
  for (std::int64_t i = 0; i < n; ++i) ties += get(self, i) == extremum ? 1 : 0;
  // Multiplies and does not select, as in PyTorch: a gradient that is not finite gives NaN at the
  // elements that are not the extremum.
  for (std::int64_t i = 0; i < n; ++i) {
    put(out, i, grad / ties * (get(self, i) == extremum ? 1 : 0));
  }
}

}  // namespace assay::reference
