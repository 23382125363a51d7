#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "harness/bounds/bound.hpp"
#include "harness/bounds/error_model.hpp"

namespace assay {

/// Collects the terms of one sum, and bounds the error of adding them in any order.
class TermSum {
 public:
  /// The term `value * factor`.
  void add(double value, double factor = 1) {
    ++terms_;
    const double term = value * factor;
    if (!std::isfinite(value) || !std::isfinite(factor)) {
      special_ += term;
    } else if (value != 0 && factor != 0) {
      ++nonzero_terms_;
      (term < 0 ? negative_ : positive_) += std::abs(term);
      smallest_ = std::min(smallest_, std::abs(term));
      whole_ = whole_ && value == std::trunc(value) && factor == std::trunc(factor);
    }
  }

  /// Adds an absolute error that the caller has derived.
  void allow(double error) { allowed_ += error; }

  /// The approximate sum. Use it only for its magnitude, or to test whether it is finite.
  double value() const { return special_ + (positive_ - negative_); }
  double magnitude() const { return positive_ + negative_; }
  std::int64_t terms() const { return terms_; }

  /// The bound of the sum, where computing each term takes `roundings` roundings.
  Bound bound(const ErrorModel& model, int roundings = 0) const;

  /// The bound of the sum divided by `divisor`, whether a kernel divides first, last or as it goes.
  Bound quotient_bound(const ErrorModel& model, double divisor, int roundings = 0) const;

 private:
  Bound scaled_bound(const ErrorModel& model, std::int64_t additions, int roundings,
                     double divisor) const;

  std::int64_t terms_ = 0;
  std::int64_t nonzero_terms_ = 0;
  double positive_ = 0;
  double negative_ = 0;
  double smallest_ = std::numeric_limits<double>::infinity();
  double special_ = 0;  ///< The sum of the terms that are not finite.
  double allowed_ = 0;
  bool whole_ = true;
};

}  // namespace assay
