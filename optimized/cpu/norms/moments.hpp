#pragma once

#include <cmath>

#include "indexed/compensated_sum.hpp"

namespace assay::cpu {

/// Sums over a row, or a stretch of one. z is an element less the pivot, and g is grad_out *
/// weight.
struct RowSums {
  double squares;     ///< Of z.
  double deviations;  ///< z itself. Only for layer_norm.
  double products;    ///< z g. Only for a gradient.
  double gradients;   ///< g itself. Only for layer_norm's gradient.
};

/// Adds up the stretches of a row, with an error that does not grow with their number.
class RowTotals {
 public:
  void add(const RowSums& stretch) {
    squares_.add(stretch.squares);
    deviations_.add(stretch.deviations);
    products_.add(stretch.products);
    gradients_.add(stretch.gradients);
  }
  RowSums value() const {
    return {squares_.value(), deviations_.value(), products_.value(), gradients_.value()};
  }

 private:
  CompensatedSum squares_, deviations_, products_, gradients_;
};

/// All that is needed to write a row. An element x is normalised to y = (x - centre) * scale +
/// offset, and its gradient is (g + level + y * slope) * scale.
template <class R>
struct RowTerms {
  R centre;
  R scale;
  R offset;  ///< What `centre` lost to rounding, which matters when the mean is far from 0.
  R slope;
  R level;
};

/// A row's means, from its sums around `pivot`.
template <class R>
class RowMoments {
 public:
  RowMoments(R pivot, const RowSums& sums, double per_element)
      : pivot_(pivot),
        shift_(sums.deviations * per_element),
        mean_square_(sums.squares * per_element),
        mean_product_(sums.products * per_element),
        mean_gradient_(sums.gradients * per_element) {}

  R mean() const { return static_cast<R>(pivot_ + shift_); }

  /// Whether the variance lost at most one bit to cancellation. If not, `mean` is a better pivot.
  bool is_accurate() const {
    return 2 * shift_ * shift_ <= mean_square_ && mean_square_ < HUGE_VAL;
  }

  RowTerms<R> rms_terms(double eps) const {
    const double scale = 1 / std::sqrt(mean_square_ + eps);
    return {.scale = static_cast<R>(scale), .slope = static_cast<R>(-mean_product_ * scale)};
  }

  RowTerms<R> layer_terms(double eps) const {
    const double variance = mean_square_ - shift_ * shift_;
    // Squares that overflowed give 0, as they do in a two-pass variance.
    const bool overflows = mean_square_ == HUGE_VAL && std::isfinite(shift_);
    const double scale = overflows ? 0 : 1 / std::sqrt((variance < 0 ? 0 : variance) + eps);
    const double lost = (double{pivot_} - mean()) + shift_;
    return {mean(), static_cast<R>(scale), static_cast<R>(-lost * scale),
            static_cast<R>((shift_ * mean_gradient_ - mean_product_) * scale),
            static_cast<R>(-mean_gradient_)};
  }

 private:
  R pivot_;
  double shift_;  ///< How far the mean lies from the pivot.
  double mean_square_;
  double mean_product_;
  double mean_gradient_;
};

}  // namespace assay::cpu
