#pragma once

#include <cmath>

namespace assay::cpu {

/// Takes an element x of a row to (x - centre) * scale + offset. `offset` holds what `centre` lost
/// to rounding, which matters when the mean is large beside the deviations.
template <class R>
struct Normaliser {
  R centre;
  R scale;
  R offset;
};

/// A row's mean and variance, from the sums of its deviations from `pivot`, and of their squares.
template <class R>
class RowMoments {
 public:
  RowMoments(R pivot, double sum, double squares, double per_element)
      : pivot_(pivot), shift_(sum * per_element), mean_square_(squares * per_element) {}

  /// How far the mean lies from the pivot.
  double shift() const { return shift_; }
  R mean() const { return static_cast<R>(pivot_ + shift_); }

  /// Whether the variance lost at most one bit to cancellation. If not, `mean` is a better pivot.
  bool is_accurate() const {
    return 2 * shift_ * shift_ <= mean_square_ && mean_square_ < HUGE_VAL;
  }

  double scale(double eps) const {
    const double variance = mean_square_ - shift_ * shift_;
    // Squares that overflowed give 0, as they do in a two-pass variance.
    if (mean_square_ == HUGE_VAL && std::isfinite(shift_)) return 0;
    return 1 / std::sqrt((variance < 0 ? 0 : variance) + eps);
  }

  Normaliser<R> normaliser(double eps) const {
    const double factor = scale(eps);
    const double lost = (double{pivot_} - mean()) + shift_;
    return {mean(), static_cast<R>(factor), static_cast<R>(-lost * factor)};
  }

 private:
  R pivot_;
  double shift_;
  double mean_square_;
};

}  // namespace assay::cpu
