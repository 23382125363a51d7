#include "ops/common/slice_bounds.hpp"

#include <cmath>

namespace assay {

Slices::Slices(const TensorView& view, DimMask dims)
    : firsts_(slice_at(view, ~dims, 0)), slice_(slice_at(view, dims, 0)) {}

const TensorView& Slices::operator[](std::int64_t index) {
  if (slice_.numel() > 0) slice_.data = element_address(firsts_, index);
  return slice_;
}

std::span<const double> SliceReader::operator[](std::int64_t index) {
  const TensorView& slice = slices_[index];
  values_.resize(slice.numel());
  double* next = values_.data();
  for_each_element(slice, [&](const void* element) { *next++ = load_real(slice.dtype, element); });
  return values_;
}

TermSum sum_of(std::span<const double> terms) {
  TermSum sum;
  for (const double term : terms) sum.add(term);
  return sum;
}

Bound reduction_bound(Reduction reduction, const TensorView& slice, const ErrorModel& model) {
  const auto for_each_value = [&](auto visit) {
    for_each_element(slice, [&](const void* element) { visit(load_real(slice.dtype, element)); });
  };
  if (is_extremum(reduction)) {
    bool positive_zero = false;
    bool negative_zero = false;
    for_each_value([&](double x) {
      if (x == 0) (std::signbit(x) ? negative_zero : positive_zero) = true;
    });
    return {0, !(positive_zero && negative_zero)};
  }
  if (reduction == Reduction::Prod) {
    Factors factors;
    for_each_value([&](double x) { factors.add(x); });
    return factors.bound(model);
  }
  TermSum sum;
  for_each_value([&](double x) { sum.add(x); });
  return reduction == Reduction::Sum ? sum.bound(model) : sum.quotient_bound(model, sum.terms());
}

void bound_shares(const TermSum& grad, std::span<const double> x, double extremum,
                  const ErrorModel& model, std::span<Bound> bounds) {
  const auto ties = std::ranges::count(x, extremum);
  if (ties == 0) return;
  const Bound share = ties == 1 ? grad.bound(model) : grad.quotient_bound(model, ties);
  for (std::size_t i = 0; i < x.size(); ++i) {
    // If grad / ties overflows, the other elements get infinity times zero, which is NaN.
    if (x[i] == extremum || share.is_unproven()) bounds[i].error = share.error;
  }
}

void Factors::add(double factor, int copies) {
  count_ += copies;
  if (factor == 0) {
    zeros_ += copies;
  } else if (!std::isfinite(factor)) {
    (std::isnan(factor) ? nans_ : infinities_) += copies;
  } else {
    const double log = std::log2(std::abs(factor));
    (log > 0 ? log_of_large_ : log_of_small_) += copies * log;
    int exponent = 0;
    if (std::abs(std::frexp(factor, &exponent)) != 0.5) inexact_ += copies;
    if (factor != std::trunc(factor)) fractions_ += copies;
  }
}

Factors Factors::without(double factor) const {
  Factors rest = *this;
  rest.add(factor, -1);
  return rest;
}

double Factors::magnitude() const {
  return zeros_ > 0 ? 0 : std::exp2(log_of_large_ + log_of_small_);
}

double Factors::largest_partial() const { return std::exp2(log_of_large_); }

Bound Factors::bound(const ErrorModel& model, int extra_roundings) const {
  if (nans_ > 0 || (zeros_ > 0 && infinities_ > 0) || count_ + extra_roundings <= 1) return {};
  const bool whole = fractions_ == 0 && largest_partial() * model.u < 0.5;
  // Only a product of two factors that are both not powers of two can round.
  const double roundings = extra_roundings + (whole ? 0 : std::max<double>(inexact_ - 1, 0));
  const double relative = std::expm1(roundings * model.u);
  // The factor 2 covers the rounding of the logarithms.
  if (relative >= ErrorModel::kTooWide ||
      model.may_overflow(2 * largest_partial() * (1 + relative))) {
    return Bound::unproven();
  }
  const double lost = model.underflow_error(std::exp2(log_of_small_ - 1), count_ + extra_roundings);
  if (infinities_ > 0) return lost > 0 ? Bound::unproven() : Bound{};
  if (zeros_ > 0) return {};
  // The underflow error of a partial product may then be multiplied by the large factors.
  return {magnitude() * relative + lost * largest_partial() * (1 + relative)};
}

}  // namespace assay
