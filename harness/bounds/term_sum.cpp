#include "harness/bounds/term_sum.hpp"

namespace assay {

Bound TermSum::bound(const ErrorModel& model, int roundings) const {
  // Every product and every partial sum is then a whole number that the accumulator holds.
  if (whole_ && magnitude() * model.u <= 1 && allowed_ == 0) return Bound::exact();
  // Adding a zero loses nothing.
  return scaled_bound(model, nonzero_terms_ - 1, roundings, 1);
}

Bound TermSum::quotient_bound(const ErrorModel& model, double divisor, int roundings) const {
  if (nonzero_terms_ == 0 && allowed_ == 0) return Bound::exact();
  // A running mean rounds at zeros too. The divisor, its reciprocal and the product each round.
  return scaled_bound(model, terms_ - 1, roundings + 3, divisor);
}

Bound TermSum::scaled_bound(const ErrorModel& model, std::int64_t additions, int roundings,
                            double divisor) const {
  if (std::isnan(special_)) return {};
  const double relative = model.summation(additions, terms_) + roundings * model.u;
  // A single term that is in range cannot overflow, however near the limit it is.
  const double peak = std::max(positive_, negative_);
  if (nonzero_terms_ > 1 ? model.may_overflow(peak * (1 + relative)) : peak > model.largest) {
    return Bound::unproven();
  }
  if (relative >= ErrorModel::kTooWide && special_ == 0) return Bound::unproven();

  // Additions are exact among subnormals, unless those are flushed.
  double underflow = model.underflow_error(smallest_ / divisor, roundings * nonzero_terms_);
  if (model.ftz) underflow += model.underflow * terms_;
  return {relative * (positive_ / divisor) + relative * (negative_ / divisor) + underflow +
          allowed_};
}

}  // namespace assay
