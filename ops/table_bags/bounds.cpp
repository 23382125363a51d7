#include <algorithm>
#include <cmath>

#include "harness/bounds/term_sum.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay {
namespace ops::table_bags {
namespace {

struct Lookup {
  std::int64_t position, sample, row, bag_size;
  double weight;
};

std::vector<Lookup> lookups_of(const TableBags& bags, std::int64_t table, std::int64_t tables) {
  const std::int64_t batch = bags.count() / tables;
  std::vector<Lookup> lookups;
  for (std::int64_t sample = 0; sample < batch; ++sample) {
    const std::int64_t begin = bags.start(table * batch + sample);
    const std::int64_t end = bags.start(table * batch + sample + 1);
    for (std::int64_t i = begin; i < end; ++i) {
      lookups.push_back({i, sample, integer_at(bags.indices, i), end - begin,
                         bags.per_sample_weights ? real_at(*bags.per_sample_weights, i) : 1});
    }
  }
  return lookups;
}

/// Calls `visit` on each run of lookups that agree in `key`.
template <class Visit>
void for_each_run(std::span<const Lookup> lookups, std::int64_t Lookup::* key, const Visit& visit) {
  while (!lookups.empty()) {
    std::size_t count = 1;
    while (count < lookups.size() && lookups[count].*key == lookups[0].*key) ++count;
    visit(lookups.first(count));
    lookups = lookups.subspan(count);
  }
}

double element_of(const TensorView& matrix, std::int64_t row, std::int64_t column) {
  return load_real(matrix.dtype,
                   matrix.address(row * matrix.strides[0] + column * matrix.strides[1]));
}

/// `add(table, lookup, sums)` adds a lookup's terms, each of which takes `roundings` to compute. It
/// gives false if they leave the bag unproven.
template <class Add>
std::vector<Bounds> bound_pooling(const TableBags& bags, const std::vector<std::int64_t>& widths,
                                  const OutputView& output, const ErrorModel& model, int roundings,
                                  const Add& add) {
  Bounds bounds(output.numel(), Bound::exact());
  std::vector<TermSum> sums;
  std::int64_t column = 0;
  for (std::int64_t t = 0; t < std::ssize(widths); column += widths[t++]) {
    const std::vector<Lookup> lookups = lookups_of(bags, t, std::ssize(widths));
    for_each_run(lookups, &Lookup::sample, [&](std::span<const Lookup> bag) {
      sums.assign(widths[t], {});
      bool is_proven = true;
      for (const Lookup& lookup : bag) is_proven = add(t, lookup, std::span(sums)) && is_proven;
      for (std::int64_t d = 0; d < widths[t]; ++d) {
        Bound& bound = bounds[bag[0].sample * output.sizes[1] + column + d];
        bound = bags.mode == BagMode::Mean
                    ? sums[d].quotient_bound(model, std::ssize(bag), roundings)
                    : sums[d].bound(model, roundings);
        if (!is_proven) bound = Bound::unproven();
      }
    });
  }
  return first_output(std::move(bounds));
}

bool add_quantized_row(const QuantizedRow& row, const Lookup& lookup, bool is_mean,
                       const ErrorModel& model, std::span<TermSum> sums) {
  const double scale = row.scale(), bias = row.bias(), weight = std::abs(lookup.weight);
  // A kernel may fold the weight or the mean's divisor into the scale, and the code then multiplies
  // what that loses to underflow.
  const double folded = std::abs(scale) * (is_mean ? 1.0 / lookup.bag_size : weight);
  const double lost_by_scale = scale == 0 || weight == 0 ? 0 : model.underflow_error(folded);
  const double flushed = model.ftz ? model.underflow * weight : 0;
  int highest = 1;
  for (std::int64_t d = 0; d < std::ssize(sums); ++d) {
    const int code = row.code(d);
    highest = std::max(highest, code);
    sums[d].add(scale * code, lookup.weight);
    sums[d].add(bias, lookup.weight);
    if (lost_by_scale > 0 || flushed > 0)
      sums[d].allow(lost_by_scale * code + flushed * (code + 2));
  }
  // With an infinity, or near overflow, the result depends on the order of the products.
  return std::isnan(scale) || std::isnan(bias) || std::isnan(weight) ||
         !model.may_overflow((std::abs(scale) * highest + std::abs(bias)) * std::max(weight, 1.0));
}

/// One element of a row's gradient.
struct Gradient {
  double value, error;
  double magnitude;  ///< Of its terms together.

  double highest() const { return std::abs(value) + error; }
};

/// Calls `visit(table, row, gradient)` for each row that is looked up.
template <class Visit>
void for_each_row_gradient(const TableBags& bags, const TensorView& grad,
                           std::span<const OutputView> tables, const ErrorModel& model,
                           const Visit& visit) {
  const bool is_mean = bags.mode == BagMode::Mean;
  // A mean's count, its reciprocal and the product each round, and a weight's product rounds once.
  const int roundings = is_mean ? 3 : (bags.per_sample_weights ? 1 : 0);
  std::vector<TermSum> sums;
  std::vector<Gradient> gradient;
  std::int64_t column = 0;
  for (std::int64_t t = 0; t < std::ssize(tables); column += tables[t++].sizes[1]) {
    std::vector<Lookup> lookups = lookups_of(bags, t, std::ssize(tables));
    std::ranges::sort(lookups, {}, &Lookup::row);
    for_each_run(lookups, &Lookup::row, [&](std::span<const Lookup> run) {
      sums.assign(tables[t].sizes[1], {});
      for (const Lookup& lookup : run) {
        for (std::int64_t d = 0; d < std::ssize(sums); ++d) {
          sums[d].add(element_of(grad, lookup.sample, column + d),
                      is_mean ? 1.0 / lookup.bag_size : lookup.weight);
        }
      }
      gradient.clear();
      for (const TermSum& sum : sums)
        gradient.push_back({sum.value(), sum.bound(model, roundings).error, sum.magnitude()});
      if (!gradient.empty()) visit(t, run[0].row, std::span<const Gradient>(gradient));
    });
  }
}

/// A number, and how far a kernel's may be from it.
struct Estimate {
  double value, error;
};

constexpr double kUnproven = Bound::unproven().error;

class UpdateBounds {
 public:
  UpdateBounds(const TableBatchedEmbeddingBagUpdate& op, const Allowances& allowances)
      : model(op.grad.dtype, allowances), op_(op), state_model_(DType::F32, allowances) {}

  /// The state that was `old` and gains the mean of these squares.
  Estimate state(double old, std::span<const Gradient> gradient) const {
    const ErrorModel& narrow = state_model_;
    const auto count = static_cast<double>(gradient.size());
    double squares = 0, growth = 0;
    for (const Gradient& g : gradient) {
      if (!(g.error < kUnproven)) return {0, kUnproven};
      // An f64 oracle, and the sum that gave `value`, may each be as far off as the kernel.
      const double error = g.error * (op_.grad.dtype == DType::F64 ? 3 : 1);
      squares += g.value * g.value;
      if (std::isfinite(g.value)) growth += error * (2 * std::abs(g.value) + error);
    }
    const bool has_special =
        std::ranges::any_of(gradient, [](const Gradient& g) { return !std::isfinite(g.value); });
    const double total = old + squares / count;
    if (has_special || std::isnan(old)) return {total, 0};
    if (narrow.may_overflow(2 * (squares + growth))) return {total, kUnproven};
    if (std::isinf(old)) return {total, 0};
    const double gain = (squares + growth) / count;
    if (narrow.may_overflow(std::abs(old) + gain)) return {total, kUnproven};
    const int roundings = gradient.size() == 1 ? 1 : 4;
    const double relative =
        narrow.summation(count - 1, std::ssize(gradient)) + roundings * narrow.u;
    return {total, growth / count + relative * gain + 2 * narrow.u * (std::abs(old) + gain) +
                       (gain > 0 || narrow.ftz ? (count + 3) * narrow.underflow : 0)};
  }

  /// sqrt(state) + eps, where the state was `old`.
  Estimate divisor(double old, Estimate state) const {
    const double root = std::sqrt(state.value);
    if (!(state.error < kUnproven)) return {root, kUnproven};
    if (!std::isfinite(state.value)) return {root, 0};
    // Only a state that starts negative can end so, and its root is then NaN.
    if (old < 0 && state.value <= state.error)
      return {root, state.value + state.error < 0 ? 0 : kUnproven};
    const double lowest = std::sqrt(std::max(state.value - state.error, 0.0));
    const double by_state =
        state.error == 0 ? 0 : std::min(std::sqrt(state.error), state.error / (root + lowest));
    const ErrorModel& narrow = state_model_;
    const double lost_eps = op_.eps == 0 ? 0 : narrow.underflow_error(op_.eps);
    return {root + op_.eps, by_state + narrow.u * (4 * root + 2 * (root + op_.eps)) + lost_eps};
  }

  /// The bound of weight - lr * g / divisor.
  Bound weight(double old, const Gradient& g, Estimate divisor) const {
    if (!(g.error < kUnproven) || !(divisor.error < kUnproven)) return Bound::unproven();
    if (std::isnan(g.value) || std::isnan(divisor.value) || std::isnan(old)) return {};
    const double lr = std::abs(op_.lr), drift = divisor.error / divisor.value;
    const bool lr_may_vanish = lr != 0 && lr < model.smallest_normal;
    if (!(drift < ErrorModel::kTooWide) || lr_may_vanish || state_model_.may_overflow(op_.eps))
      return Bound::unproven();
    // The three factors may be multiplied in any order, and lr may go into each term.
    const double inverse = 1 / (divisor.value * (1 - drift)), size = g.magnitude + g.error;
    if (model.may_overflow(std::max(lr, 1.0) * std::max(inverse, 1.0) * std::max(size, 1.0)))
      return Bound::unproven();
    if (std::isinf(g.value) || std::isinf(old)) return {};
    const double step = lr * inverse * g.highest();
    const double lost = model.underflow_error(lr * std::abs(g.value)) * inverse +
                        model.underflow_error(inverse * std::abs(g.value)) * lr +
                        model.underflow_error(lr * inverse) * g.highest() +
                        model.underflow_error(step);
    return {lr * inverse * (g.error + std::abs(g.value) * drift + 4 * model.u * size) +
            model.u * (std::abs(old) + step) + (step > 0 ? lost : 0) +
            (model.ftz ? 2 * model.underflow : 0)};
  }

  const ErrorModel model;

 private:
  const TableBatchedEmbeddingBagUpdate& op_;
  const ErrorModel state_model_;
};

}  // namespace
}  // namespace ops::table_bags

std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBag& op, const Allowances& allowances) {
  using namespace ops::table_bags;
  std::vector<std::int64_t> widths;
  for (const TensorView& table : op.weights) widths.push_back(table.sizes[1]);
  return bound_pooling(op.bags, widths, op.output, ErrorModel(op.output.dtype, allowances),
                       op.bags.per_sample_weights ? 1 : 0,
                       [&](std::int64_t t, const Lookup& lookup, std::span<TermSum> sums) {
                         for (std::int64_t d = 0; d < std::ssize(sums); ++d) {
                           sums[d].add(element_of(op.weights[t], lookup.row, d), lookup.weight);
                         }
                         return true;
                       });
}

std::vector<Bounds> bounds_of(const QuantizedEmbeddingBag& op, const Allowances& allowances) {
  using namespace ops::table_bags;
  const ErrorModel model(DType::F32, allowances);
  std::vector<std::int64_t> widths;
  for (const TensorView& table : op.weights)
    widths.push_back(quantized_width(table.sizes[1], op.bits));
  return bound_pooling(op.bags, widths, op.output, model, op.bags.per_sample_weights ? 2 : 1,
                       [&](std::int64_t t, const Lookup& lookup, std::span<TermSum> sums) {
                         return add_quantized_row(QuantizedRow(op.weights[t], op.bits, lookup.row),
                                                  lookup, op.bags.mode == BagMode::Mean, model,
                                                  sums);
                       });
}

std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagBackward& op,
                              const Allowances& allowances) {
  using namespace ops::table_bags;
  std::vector<Bounds> all;
  for (const OutputView& out : op.grad_weights) all.emplace_back(out.numel());
  for_each_row_gradient(op.bags, op.grad, op.grad_weights, ErrorModel(op.grad.dtype, allowances),
                        [&](std::int64_t t, std::int64_t row, std::span<const Gradient> gradient) {
                          Bound* bound = &all[t][row * std::ssize(gradient)];
                          for (const Gradient& g : gradient) bound++->error = g.error;
                        });
  return all;
}

std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op,
                              const Allowances& allowances) {
  using namespace ops::table_bags;
  const ErrorModel model(op.grad.dtype, allowances);
  Bounds bounds(op.bags.indices.numel());
  std::int64_t column = 0;
  for (std::int64_t t = 0; t < std::ssize(op.weights); column += op.weights[t++].sizes[1]) {
    for (const Lookup& lookup : lookups_of(op.bags, t, std::ssize(op.weights))) {
      TermSum dot;
      for (std::int64_t d = 0; d < op.weights[t].sizes[1]; ++d) {
        dot.add(element_of(op.grad, lookup.sample, column + d),
                element_of(op.weights[t], lookup.row, d));
      }
      bounds[lookup.position].error = dot.bound(model, 1).error;
    }
  }
  return first_output(std::move(bounds));
}

std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagUpdate& op,
                              const Allowances& allowances) {
  using namespace ops::table_bags;
  const UpdateBounds rules(op, allowances);
  std::vector<Bounds> all;
  for (const std::span<const OutputView> list : {op.weights, op.state}) {
    for (const OutputView& view : list) all.emplace_back(view.numel(), Bound::exact());
  }
  const auto bound_row = [&](std::int64_t t, std::int64_t row, std::span<const Gradient> gradient) {
    const auto divisor_at = [&](std::int64_t position, std::span<const Gradient> squared) {
      const double old = real_at(op.state[t], position);
      const Estimate state = rules.state(old, squared);
      all[op.weights.size() + t][position] = {state.error};
      return rules.divisor(old, state);
    };
    Estimate divisor{1, 0};
    if (op.optimizer == Optimizer::RowwiseAdagrad) divisor = divisor_at(row, gradient);
    const TensorView table = op.weights[t];
    for (std::int64_t d = 0; d < std::ssize(gradient); ++d) {
      const std::int64_t position = row * std::ssize(gradient) + d;
      if (op.optimizer == Optimizer::Adagrad)
        divisor = divisor_at(position, gradient.subspan(d, 1));
      all[t][position] = rules.weight(element_of(table, row, d), gradient[d], divisor);
    }
  };
  for_each_row_gradient(op.bags, op.grad, op.weights, rules.model, bound_row);
  return all;
}

}  // namespace assay
