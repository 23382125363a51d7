// softmax, log_softmax and logsumexp.

#include <ranges>

#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/functions.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

using Row = std::span<const Interval>;

/// How often the running maximum of a row rises.
double count_rises(const auto& row) {
  double rises = -1;
  double top = -kInfinity;
  for (const Interval& x : row) {
    rises += x.high > top ? 1 : 0;
    top = std::max(top, x.low);
  }
  return rises;
}

/// log Σ exp(x - shift) over a row, with `shift` its largest value.
class Normaliser {
 public:
  Normaliser(const Call& call, Row row) : model_(call.arithmetic) {
    for (const Interval& x : row) top_ = maximum(top_, x);
    shift_ = top_.value;
    if (!top_.is_finite()) {
      log_sum_ = top_.is_point() || top_.is_nan() ? point(kNaN) : unknown(kNaN);
      return;
    }
    if (call.settings.fast_math) shift_error_ = model_.u * top_.magnitude();
    Interval sum = point(0);
    double weighted_distance = 0;
    double terms = 0;
    for (const Interval& x : row) {
      if (x.high == -kInfinity) continue;
      const double term = std::exp(x.value - shift_);
      const bool is_plain = x.is_point() && top_.is_point();
      sum.value += term;
      sum.low += is_plain ? term : std::exp(x.low - top_.low);
      const double largest_term = is_plain ? term : std::exp(x.high - top_.high);
      sum.high += largest_term;
      weighted_distance += largest_term * (top_.high - x.high);
      ++terms;
    }
    const double rises = std::max(count_rises(row), count_rises(row | std::views::reverse));
    // Without the margin in u, each rise costs an exp and a product.
    const double relative = model_.function_error() + shift_error_ +
                            model_.u * (4 * weighted_distance / sum.high + terms - 1 + 4.5 * rises);
    log_sum_ = {std::log(sum.value), std::log(sum.low) + (top_.low - shift_),
                std::log(sum.high) + (top_.high - shift_)};
    double error = relative / (1 - relative) + model_.function_error() * std::log(sum.high);
    if (model_.fast_math) error += kFastAbsoluteError;
    if (call.settings.logsumexp) error += model_.u * (top_.magnitude() + std::log(sum.high));
    log_sum_ = relative < 0.5 ? pad(log_sum_, error) : unknown(log_sum_.value);
  }

  Interval log_sum_exp() const {
    if (!top_.is_finite()) return top_.is_point() || top_.is_nan() ? top_ : unknown(top_.value);
    return add(model_, point(shift_), log_sum_);
  }

  Interval log_softmax(const Interval& x) const {
    const double value = x.value - shift_ - log_sum_.value;
    if (!log_sum_.is_finite()) return {value, log_sum_.low, log_sum_.high};
    const Interval y{value, x.low - shift_ - log_sum_.high, x.high - shift_ - log_sum_.low};
    return model_.round(y, 2);
  }

  Interval softmax(const Interval& x) const {
    const Interval log = log_softmax(x);
    if (log.is_nan() || log.is_unknown() || x.high == -kInfinity) {
      return rising(log, [](double end) { return std::exp(end); });
    }
    const Interval argument = widen(log, 2 * model_.u, 0);
    // No share exceeds 1 by more than the errors of one row allow.
    const double most = std::min(argument.high, 2 * log_sum_.radius());
    Interval y{std::exp(log.value), std::exp(argument.low - shift_error_),
               std::exp(most + shift_error_)};
    y = widen(y, model_.function_error() + 2 * model_.u, model_.smallest_normal);
    y.high = std::max(y.high, model_.smallest_normal);
    return y;
  }

 private:
  const Arithmetic& model_;
  Interval top_ = point(-kInfinity);
  double shift_ = 0;
  double shift_error_ = 0;
  Interval log_sum_{};
};

Rule row_rule(Interval (Normaliser::*function)(const Interval&) const) {
  return {Rule::Kind::Rounds, [function](const Call& call) -> Results {
            const Rows rows(call.read("self"), {call.integer("dim")});
            const Array result = empty_rows(call.sizes(), call.integer("dim"));
            std::int64_t next = 0;
            for (std::int64_t r = 0; r < rows.count(); ++r) {
              const Normaliser normaliser(call, rows[r]);
              for (const Interval& x : rows[r])
                result.at_offset(next++) = (normaliser.*function)(x);
            }
            return {result};
          }};
}

Results log_sum_exp_rule(const Call& call) {
  const Rows rows(call.read("self"), call.reduced_dims());
  const Array result = Array::empty(call.sizes());
  for (std::int64_t r = 0; r < rows.count(); ++r) {
    result.at_offset(r) = Normaliser(call, rows[r]).log_sum_exp();
  }
  return {result};
}

}  // namespace

void add_softmax_rules(RuleTable& rules) {
  rules["_softmax"] = row_rule(&Normaliser::softmax);
  rules["_log_softmax"] = row_rule(&Normaliser::log_softmax);
  rules["logsumexp"] = {Rule::Kind::Rounds, log_sum_exp_rule};
}

}  // namespace assay::intervals
