// Sums, means, products, maxima and their scans.

#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

using Row = std::span<const Interval>;

template <class Function>
Results reduce(const Call& call, const Array& self, Function function) {
  const Rows rows(self, call.reduced_dims());
  const Array result = Array::empty(call.sizes());
  for (std::int64_t r = 0; r < rows.count(); ++r) result.at_offset(r) = function(rows[r]);
  return {result};
}

/// With `dtype=`, PyTorch casts each element before it reduces them.
Array terms_of(const Call& call) {
  const Array self = call.read("self");
  const ElementType& from = *call["self"].tensor.type;
  if (from.is_float() && !call.type().is_float()) throw NotCovered();
  return call.type().is_narrow() && &from != &call.type() ? call.rounded(self, call.type()) : self;
}

Sum sum_of(Row row) {
  Sum sum;
  for (const Interval& x : row) sum.add(x);
  return sum;
}

Results sum_rule(const Call& call) {
  return reduce(call, terms_of(call), [&](Row row) {
    const Sum sum = sum_of(row);
    const bool is_scaled = call.instruction.is_scaled();
    // A scaled sum may be a running mean, which rounds at a zero too.
    const std::int64_t zeros = is_scaled ? 0 : std::ssize(row) - sum.terms();
    return sum.total(call.arithmetic, call.instruction.terms_in_all - zeros - 1, is_scaled);
  });
}

Results mean_rule(const Call& call) {
  const Arithmetic& model = call.arithmetic;
  return reduce(call, terms_of(call), [&](Row row) {
    const auto n = static_cast<double>(row.size());
    // A running mean scales each term, so even a mean of one term or of whole numbers rounds.
    const Interval mean = divide(model, sum_of(row).total(model, n, true), point(n));
    return widen(mean, 0, n * model.underflow);
  });
}

/// A product whose factors a kernel may take in any order.
class Product {
 public:
  Interval multiply_by(const Arithmetic& model, const Interval& x) {
    product_ = multiply(model, product_, x);
    if (model.u == 0 || !x.is_finite()) return product_;
    largest_ *= std::max(x.magnitude(), 1.0);
    if (!x.is_zero()) smallest_ *= std::min(x.magnitude(), 1.0);
    ++factors_;
    if (largest_ > model.largest) return unknown(product_.value);
    const bool may_underflow = smallest_ < 2 * model.smallest_normal && !product_.is_zero();
    return may_underflow ? widen(product_, 0, factors_ * model.underflow * largest_) : product_;
  }

 private:
  Interval product_ = point(1);
  double largest_ = 1;
  double smallest_ = 1;
  double factors_ = 0;
};

Results prod_rule(const Call& call) {
  return reduce(call, terms_of(call), [&](Row row) {
    Product product;
    Interval result = point(1);
    for (const Interval& x : row) result = product.multiply_by(call.arithmetic, x);
    return result;
  });
}

Rule fold_rule(Interval (*pick)(Interval, Interval), double start) {
  return {Rule::Kind::Exact, [=](const Call& call) {
            return reduce(call, call.pass("self"), [&](Row row) {
              Interval result = point(start);
              for (const Interval& x : row) result = pick(result, x);
              return result;
            });
          }};
}

Rule logical_rule(Interval (*pick)(Interval, Interval), double start) {
  return {Rule::Kind::Exact, [=](const Call& call) {
            if (call["dim"].kind == Argument::Kind::List && call["dim"].items.empty()) {
              throw NotCovered();
            }
            return reduce(call, call.read("self"), [&](Row row) {
              Interval result = point(start);
              for (const Interval& x : row) {
                result = pick(result, is_true(x));
              }
              return result;
            });
          }};
}

/// `step` takes the state of one row and its next element, and gives the next result.
template <class State, class Step>
Results scan(const Call& call, Step step) {
  const Rows rows(terms_of(call), {call.integer("dim")});
  const Array result = empty_rows(call.sizes(), call.integer("dim"));
  std::int64_t next = 0;
  for (std::int64_t r = 0; r < rows.count(); ++r) {
    State state;
    for (const Interval& x : rows[r]) result.at_offset(next++) = step(state, x);
  }
  return {result};
}

Results cumulative_sum(const Call& call) {
  return scan<Sum>(call, [&](Sum& sum, const Interval& x) {
    sum.add(x);
    return sum.total(call.arithmetic, call.instruction.is_scaled());
  });
}

Results cumulative_product(const Call& call) {
  return scan<Product>(call, [&](Product& product, const Interval& x) {
    return product.multiply_by(call.arithmetic, x);
  });
}

double log_add_exp(double a, double b) {
  if (a == b && std::isinf(a)) return a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Results cumulative_log_sum_exp(const Call& call) {
  struct State {
    Interval exact = point(-kInfinity);
    double steps = 0;
    bool is_unknown = false;
  };
  const Arithmetic& model = call.arithmetic;
  return scan<State>(call, [&](State& state, const Interval& x) {
    Interval& y = state.exact;
    y = {log_add_exp(y.value, x.value), log_add_exp(y.low, x.low), log_add_exp(y.high, x.high)};
    state.is_unknown = state.is_unknown || x.is_unknown();
    if (state.is_unknown) return unknown(y.value);
    ++state.steps;
    return pad(widen(y, state.steps * model.u, 0),
               state.steps * (2 * model.function_error() + model.u));
  });
}

}  // namespace

void add_reduction_rules(RuleTable& rules) {
  using enum Rule::Kind;
  rules["sum"] = {Rounds, sum_rule};
  rules["mean"] = {Rounds, mean_rule};
  rules["prod"] = {Rounds, prod_rule};
  rules["amax"] = fold_rule(maximum, -kInfinity);
  rules["amin"] = fold_rule(minimum, kInfinity);
  rules["any"] = logical_rule(maximum, 0);
  rules["all"] = logical_rule(minimum, 1);
  rules["cumsum"] = {Rounds, cumulative_sum};
  rules["cumprod"] = {Rounds, cumulative_product};
  rules["logcumsumexp"] = rules["_logcumsumexp"] = {Rounds, cumulative_log_sum_exp};
}

}  // namespace assay::intervals
