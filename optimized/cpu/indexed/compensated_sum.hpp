#pragma once

#include <cmath>

namespace assay::cpu {

/// A sum that keeps the rounding error of each addition (Knuth's two-sum), so that its own error
/// does not grow with the number of terms.
class CompensatedSum {
 public:
  void add(double term) {
    const double sum = sum_ + term;
    const double taken = sum - sum_;
    lost_ += (sum_ - (sum - taken)) + (term - taken);
    sum_ = sum;
  }

  /// If the sum is infinite, the error term is NaN and is ignored.
  double value() const { return std::isfinite(lost_) ? sum_ + lost_ : sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

}  // namespace assay::cpu
