#include <algorithm>
#include <ranges>

#include "ops/common/slice_bounds.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay {
namespace {

using Slice = std::span<const double>;

constexpr double kFunctionError = ErrorModel::kFunctionError;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// How often a running maximum rises, each time making an online kernel rescale its sum.
std::int64_t count_rises(const auto& values) {
  std::int64_t rises = -1;
  double max = -kInfinity;
  for (const double value : values) {
    rises += value > max ? 1 : 0;
    max = std::max(max, value);
  }
  return rises;
}

/// The error of a value y = exp(...) whose logarithm may be off by `drift`.
double exponential_error(double y, double drift, const ErrorModel& model) {
  // drift / (1 - drift) is at least exp(drift) - 1.
  return y * drift / (1 - drift) + model.underflow_error(y, kFunctionError);
}

void bound_softmax(bool log, Slice x, const ErrorModel& model, std::span<Bound> bounds) {
  const double max = std::ranges::max(x);
  double sum = 0;
  double sum_error = 0;
  std::int64_t terms = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    // The term is stored in bounds[i] for now, which saves a second exp.
    const double term = bounds[i].error = std::exp(x[i] - max);
    sum += term;
    if (term > 0) sum_error += term * model.exp_error(x[i] - max);
    terms += term > 0 ? 1 : 0;
  }
  if (std::isnan(sum)) return void(std::ranges::fill(bounds, Bound{}));

  const auto rises = std::max(count_rises(x), count_rises(std::views::reverse(x)));
  // A kernel that scales x and the maximum before it subtracts them rounds at the maximum's size.
  const double scaling_error = model.fast_math ? model.u * std::abs(max) : 0;
  const double sum_drift = scaling_error + sum_error / sum +
                           model.summation(terms - 1 + rises * (kFunctionError + 1), terms);
  if (sum_drift >= ErrorModel::kTooWide) return void(std::ranges::fill(bounds, Bound::unproven()));
  const double log_sum = std::log(sum);
  const double log_sum_error = sum_drift / (1 - sum_drift) + kFunctionError * model.u * log_sum +
                               model.fast_log_error() + scaling_error +
                               (model.logsumexp ? model.u * std::abs(max + log_sum) : 0);

  for (std::size_t i = 0; i < x.size(); ++i) {
    const double log_y = x[i] - max - log_sum;
    const double y = bounds[i].error / sum;
    if (x[i] == -kInfinity || (log && log_y == -kInfinity)) {
      bounds[i] = {};
    } else if (log) {
      bounds[i] = {log_sum_error + 2 * model.u * -log_y};
    } else {
      const double drift = y == 0 ? 0 : model.exp_error(log_y) + log_sum_error + 2 * model.u;
      bounds[i] = drift < 1 ? Bound{exponential_error(y, drift, model)} : Bound::unproven();
    }
  }
}

void bound_cgf_softmax(Slice x, const ErrorModel& model, std::span<Bound> bounds) {
  if (!std::ranges::all_of(x, [](double value) { return std::isfinite(value); })) return;
  const auto n = static_cast<double>(x.size());
  const TermSum sum = sum_of(x);
  const double mean = sum.value() / n;
  const double mean_error = sum.quotient_bound(model, n).error;
  TermSum squares;
  for (const double value : x) {
    const double deviation = std::abs(value - mean) + mean_error;
    squares.add(deviation, deviation);
  }
  // Moving each deviation outwards by the mean's error covers a two-pass and a running variance.
  double variance = 0;
  for (const double value : x) variance += (value - mean) * (value - mean) / n;
  const double variance_error =
      squares.value() / n - variance + squares.quotient_bound(model, n, 3).error;

  const double shift = mean + variance / 2 + std::log(n);
  const double shift_error = mean_error + std::abs(variance_error) / 2 +
                             3 * model.u * (std::abs(mean) + variance / 2) +
                             (kFunctionError + 3) * model.u * std::log(n) + model.fast_log_error();
  const double log_of_nothing = std::log(model.underflow) - 1;
  const double log_of_largest = std::log(std::numeric_limits<double>::max());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double log_y = x[i] - shift;
    const double drift = shift_error + model.exp_error(log_y);
    if (log_y + drift < log_of_nothing) {
      bounds[i] = {kFunctionError * model.underflow};
    } else if (log_y - drift > log_of_largest) {
      bounds[i] = {};
    } else if (drift < ErrorModel::kTooWide && log_y + drift < log_of_largest) {
      bounds[i] = {exponential_error(std::exp(log_y), drift, model)};
    } else {
      bounds[i] = Bound::unproven();
    }
  }
}

/// Bounds `first - total * factor`, where `total` is off by `total_error`, `factor` by
/// `factor_error`, and `peak` is the largest value that a kernel may form on the way.
Bound difference_bound(double first, double total, double total_error, double factor,
                       double factor_error, double peak, const ErrorModel& model) {
  if (!std::isfinite(total_error + factor_error)) return Bound::unproven();
  if (std::isnan(first) || std::isnan(total) || std::isnan(factor)) return {};
  if (std::isinf(total) || std::isinf(factor)) {
    // Infinity times a number that may come out as zero, or with either sign.
    const bool unsure = std::isinf(total) ? factor_error > 0 && std::abs(factor) <= 2 * factor_error
                                          : total_error > 0 && std::abs(total) <= 2 * total_error;
    return unsure || model.may_overflow(std::isinf(first) ? 0 : std::abs(first)) ? Bound::unproven()
                                                                                 : Bound{};
  }
  const double second = (std::abs(total) + total_error) * (std::abs(factor) + factor_error);
  if (model.may_overflow(std::max(peak, std::abs(first) + second))) return Bound::unproven();
  return {total_error * (std::abs(factor) + factor_error) + std::abs(total) * factor_error +
          2 * model.u * (std::abs(first) + second) +
          model.underflow_error(std::min(std::abs(first), second), 2)};
}

TermSum dot(Slice a, Slice b) {
  TermSum sum;
  for (std::size_t i = 0; i < a.size(); ++i) sum.add(a[i], b[i]);
  return sum;
}

void bound_plain_backward(Slice g, Slice y, const ErrorModel& model, std::span<Bound> bounds) {
  const TermSum total = dot(g, y);
  const double total_error = total.bound(model, 1).error;
  for (std::size_t i = 0; i < g.size(); ++i) {
    const double peak = std::abs(g[i]) + std::abs(total.value()) + total_error;
    bounds[i] = difference_bound(g[i] * y[i], total.value(), total_error, y[i], 0, peak, model);
  }
}

void bound_log_backward(Slice g, Slice y, const ErrorModel& model, std::span<Bound> bounds) {
  const TermSum total = sum_of(g);
  const double total_error = total.bound(model).error;
  for (std::size_t i = 0; i < g.size(); ++i) {
    const double p = std::exp(y[i]);
    const double p_error =
        std::isfinite(y[i]) ? exponential_error(p, p == 0 ? 0 : model.exp_error(y[i]), model) : 0;
    bounds[i] = difference_bound(g[i], total.value(), total_error, p, p_error, p, model);
  }
}

void bound_cgf_backward(Slice g, Slice y, Slice x, const ErrorModel& model,
                        std::span<Bound> bounds) {
  const auto n = static_cast<double>(x.size());
  const TermSum total = dot(g, y);
  const double total_error = total.quotient_bound(model, n, 1).error;
  const TermSum sum = sum_of(x);
  const double mean = sum.value() / n;
  const double mean_error = sum.quotient_bound(model, n).error;
  for (std::size_t i = 0; i < g.size(); ++i) {
    // Covers whichever two of 1, x and the mean a kernel combines first.
    const double reach = 1 + std::abs(x[i]) + std::abs(mean);
    const double factor_error = mean_error + (std::isfinite(reach) ? 2 * model.u * reach : 0);
    const double peak = std::max(total.magnitude(), 1.0) * reach;
    bounds[i] = difference_bound(g[i] * y[i], total.value() / n, total_error, 1 + (x[i] - mean),
                                 factor_error, peak, model);
  }
}

}  // namespace

std::vector<Bounds> bounds_of(const Softmax& op, const Allowances& allowances) {
  const ErrorModel model(op.self.dtype, allowances);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  SliceReader x(op.self, dims);
  return first_output(
      bounds_by_slice(op.self.sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        if (op.kind == SoftmaxKind::Cgf) {
          bound_cgf_softmax(x[s], model, bounds);
        } else {
          bound_softmax(op.kind == SoftmaxKind::Log, x[s], model, bounds);
        }
      }));
}

std::vector<Bounds> bounds_of(const SoftmaxBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  const DimMask dims = dim_mask({op.dim}, op.grad.rank());
  SliceReader g(op.grad, dims);
  SliceReader y(op.output, dims);
  SliceReader x(op.self.value_or(op.output), dims);
  return first_output(
      bounds_by_slice(op.grad.sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        switch (op.kind) {
          case SoftmaxKind::Plain: return bound_plain_backward(g[s], y[s], model, bounds);
          case SoftmaxKind::Log: return bound_log_backward(g[s], y[s], model, bounds);
          case SoftmaxKind::Cgf: return bound_cgf_backward(g[s], y[s], x[s], model, bounds);
        }
      }));
}

}  // namespace assay
