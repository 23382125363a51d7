// "assay's own norms" in docs/verdicts.md derives these bounds.

#include "ops/norms/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "harness/bounds/error_model.hpp"

namespace assay::ops::norms {
namespace {

using Wide = long double;
using Row = std::vector<double>;

constexpr Wide kUnbounded = std::numeric_limits<Wide>::infinity();
constexpr Wide kNotANumber = std::numeric_limits<Wide>::quiet_NaN();

/// A true value, and how far a kernel's may lie from it. A NaN or an infinity with an error of 0
/// is required exactly.
struct Estimate {
  Wide largest() const { return std::abs(value) + error; }

  Wide value = 0;
  Wide error = 0;
};

struct Model : ErrorModel {
  using ErrorModel::ErrorModel;

  /// Of a sum of `terms` terms, with `more` roundings. The last part is the oracle's own.
  Wide sum_error(std::int64_t terms, double more) const {
    const auto count = static_cast<double>(terms);
    return summation(count - 1, terms) + more * u + count * std::numeric_limits<Wide>::epsilon();
  }
  bool is_near_overflow(Wide magnitude) const { return !(4 * magnitude <= largest); }
};

class RowReader {
 public:
  explicit RowReader(const TensorView& view)
      : dtype_(view.dtype), cursor_(view), row_(view.sizes[view.rank() - 1]) {}

  const Row& next() {
    for (double& value : row_) {
      value = load_real(dtype_, cursor_.address());
      cursor_.advance();
    }
    return row_;
  }

 private:
  DType dtype_;
  Cursor<const void> cursor_;
  Row row_;
};

/// A weight or a bias.
class Coefficients {
 public:
  Coefficients(const std::optional<TensorView>& view, double if_absent)
      : values_(view ? RowReader(*view).next() : Row()), if_absent_(if_absent) {}

  Wide operator[](std::int64_t i) const { return values_.empty() ? if_absent_ : values_[i]; }

 private:
  Row values_;
  double if_absent_;
};

class OutputWriter {
 public:
  explicit OutputWriter(const TensorType& type)
      : output_{type, allocate_tensor({DType::F64, type.sizes}), {}} {
    output_.bounds.reserve(product(type.sizes));
  }

  void add(const Estimate& element) {
    // The products of two errors, and the rounding of the value to f64.
    constexpr Wide kSecondOrder = 1 + 0x1p-8, kLastRounding = 0x1p-53;
    static_cast<double*>(output_.values.view.data)[output_.bounds.size()] =
        static_cast<double>(element.value);
    const Wide rounding =
        std::isfinite(element.value) ? std::abs(element.value) * kLastRounding : 0;
    output_.bounds.push_back({static_cast<double>(element.error * kSecondOrder + rounding)});
  }
  ExpectedOutput finish() { return std::move(output_); }

 private:
  ExpectedOutput output_;
};

/// One row's normalised elements y.
class NormalisedRow {
 public:
  NormalisedRow(const Model& model, NormKind kind, const Row& x, double eps)
      : model_(model), x_(x) {
    const Wide u = model.u, t = model.underflow;
    const std::int64_t n = std::ssize(x);
    Wide raw_squares = 0, sum = 0;
    for (const Wide value : x) {
      raw_squares += value * value;
      sum += value;
    }
    if (!std::isfinite(raw_squares)) {
      // An infinity leaves a layer_norm no mean, and gives an rms_norm a scale of exactly 0.
      const bool is_nan = std::isnan(raw_squares) || kind == NormKind::Layer;
      scale_.value = is_nan ? kNotANumber : 0;
      return;
    }
    if (kind == NormKind::Layer) {
      mean_ = sum / n;
      for (const Wide value : x) correction_ += (value - mean_) / n;
    }
    Wide variance = 0;
    for (std::int64_t i = 0; i < n; ++i) variance += deviation(i) * deviation(i);
    variance /= n;
    if (kind == NormKind::Layer) {
      const Wide spread = std::sqrt(variance), size = std::abs(mean_);
      reach_ = std::min(size, spread + std::sqrt(t)) + model.sum_error(n, 3) * (size + spread) + t;
      mean_error_ = model.sum_error(n, 4) * std::sqrt(variance + reach_ * reach_) + 2 * t;
    }
    const Wide variance_error = model.sum_error(n, 8) * (variance + reach_ * reach_) +
                                (2 * reach_ + mean_error_) * mean_error_ +
                                2 * u * (variance + std::abs(eps)) + 4 * t;
    const Wide share = variance_error / (variance + eps);
    scale_.value = 1 / std::sqrt(variance + eps);
    drift_ = 1 / std::sqrt(1 - share) - 1 + 6 * u;
    const bool is_proven = share > 0 && share < ErrorModel::kTooWide &&
                           !model.is_near_overflow(raw_squares + std::abs(eps));
    scale_.error = is_proven ? scale_.value * drift_ : kUnbounded;
  }

  Estimate scale() const { return scale_; }
  /// The largest distance of element `i` from a kernel's pivot.
  Wide distance(std::int64_t i) const { return std::abs(deviation(i)) + reach_; }
  /// The largest distance of the mean from that pivot.
  Wide reach() const { return reach_; }

  Estimate operator[](std::int64_t i) const {
    const Wide y = deviation(i) * scale_.value;
    if (scale_.error == 0 || scale_.error == kUnbounded) return {y, scale_.error};
    return {y, scale_.largest() * (mean_error_ + 4 * model_.u * distance(i)) +
                   drift_ * std::abs(y) + 2 * Wide{model_.underflow}};
  }

 private:
  Wide deviation(std::int64_t i) const { return x_[i] - mean_ - correction_; }

  const Model& model_;
  const Row& x_;
  Wide mean_ = 0;
  Wide correction_ = 0;  ///< What `mean_` lost to rounding.
  Wide reach_ = 0;
  Wide mean_error_ = 0;
  Wide drift_ = 0;  ///< The relative error of the scale.
  Estimate scale_;
};

/// y times an exact number.
Estimate times(const Model& model, const Estimate& y, Wide factor) {
  const Wide value = y.value * factor;
  if (std::isnan(factor) || (std::isnan(y.value) && y.error == 0)) return {value, 0};
  if (y.error == kUnbounded) return {value, kUnbounded};
  // The sign of y decides between the two infinities and NaN.
  if (std::isinf(factor)) return {value, std::abs(y.value) >= 2 * y.error ? 0 : kUnbounded};
  const Wide size = y.largest() * std::abs(factor);
  if (model.is_near_overflow(size)) return {value, kUnbounded};
  return {value, y.error * std::abs(factor) + 2 * model.u * size + model.underflow};
}

/// A sum in any blocked order.
class EstimateSum {
 public:
  void add(const Estimate& term) {
    value_ += term.value;
    error_ += term.error;
    if (std::isfinite(term.value)) magnitude_ += term.largest();
    is_nan_ = is_nan_ || (std::isnan(term.value) && term.error == 0);
  }

  Estimate total(const Model& model, Wide relative_error) const {
    if (is_nan_) return {kNotANumber, 0};
    if (error_ == kUnbounded || model.is_near_overflow(magnitude_)) return {value_, kUnbounded};
    return {value_, std::isfinite(value_) ? error_ + relative_error * magnitude_ : 0};
  }

 private:
  Wide value_ = 0;
  Wide error_ = 0;
  Wide magnitude_ = 0;
  bool is_nan_ = false;
};

/// grad_self = (g - mean(g) - y mean(g y)) * scale, where g is grad_out * weight.
void add_row_gradient(const Model& model, NormKind kind, const NormalisedRow& row, const Row& grad,
                      const Coefficients& weight, OutputWriter& out) {
  const Wide u = model.u, t = model.underflow;
  const std::int64_t n = std::ssize(grad);
  const Estimate scale = row.scale();
  Estimate level, along;
  Wide sizes = 0, products = 0, distances = 0;
  bool is_nan = scale.error == 0;
  for (std::int64_t i = 0; i < n; ++i) {
    const Wide g = grad[i] * weight[i];
    const Estimate y = row[i];
    is_nan = is_nan || std::isnan(g);
    level.value += g;
    along.value += g * y.value;
    along.error += std::abs(g) * y.error;
    sizes += std::abs(g);
    products += std::abs(g) * (row.distance(i) + row.reach());
    distances += row.distance(i) + row.reach();
  }
  level = kind == NormKind::Layer
              ? Estimate{level.value / n, model.sum_error(n, 4) * sizes / n + 3 * t}
              : Estimate{};
  along = {along.value / n, (along.error + model.sum_error(n, 8) * scale.largest() * products) / n +
                                2 * t * (1 + scale.largest() * (1 + distances / n))};
  const bool sums_overflow =
      model.is_near_overflow(sizes + products * std::max<Wide>(scale.largest(), 1));

  for (std::int64_t i = 0; i < n; ++i) {
    const Wide g = grad[i] * weight[i];
    const Estimate y = row[i];
    const Wide value = (g - level.value - y.value * along.value) * scale.value;
    const Wide size = std::abs(g) + level.largest() + y.largest() * along.largest();
    const Wide error = level.error + y.error * along.largest() + std::abs(y.value) * along.error +
                       4 * u * size + 3 * t;
    if (is_nan) {
      out.add({kNotANumber, 0});
    } else if (sums_overflow || model.is_near_overflow(size * std::max<Wide>(scale.largest(), 1))) {
      out.add({value, kUnbounded});
    } else {
      out.add(
          {value, scale.largest() * error + (scale.error / scale.value + u) * std::abs(value) + t});
    }
  }
}

ExpectedOutput column_totals(const Model& model, const TensorType& type,
                             const std::vector<EstimateSum>& columns, std::int64_t rows) {
  OutputWriter out(type);
  const Wide relative_error = model.sum_error(rows, 0);
  for (const EstimateSum& column : columns) out.add(column.total(model, relative_error));
  return out.finish();
}

std::int64_t count_rows(const TensorView& self) {
  return self.numel() == 0 ? 0 : self.numel() / self.sizes[self.rank() - 1];
}

}  // namespace

Expectation expect_near_pivot(const Norm& op, Allowances allowances) {
  allowances.strict = true;
  const Model model(op.self.dtype, allowances);
  const Coefficients weight(op.weight, 1), bias(op.bias, 0);
  RowReader self(op.self);
  OutputWriter out(op.self.type());
  for (std::int64_t left = count_rows(op.self); left > 0; --left) {
    const Row& x = self.next();
    const NormalisedRow row(model, op.kind, x, op.eps);
    for (std::int64_t i = 0; i < std::ssize(x); ++i) {
      EstimateSum sum;
      sum.add(times(model, row[i], weight[i]));
      sum.add({bias[i], 0});
      out.add(sum.total(model, model.u));
    }
  }
  Expectation expectation;
  expectation.push_back(out.finish());
  return expectation;
}

Expectation expect_near_pivot(const NormBackward& op, Allowances allowances) {
  allowances.strict = true;
  const Model model(op.self.dtype, allowances);
  const auto types = output_types(op);
  const Coefficients weight(op.weight, 1);
  RowReader self(op.self), grad_out(op.grad_out);
  OutputWriter grad_self(types[0]);
  std::vector<EstimateSum> of_weight(product(types[1].sizes)), of_bias(product(types[2].sizes));
  const std::int64_t rows = count_rows(op.self);
  for (std::int64_t left = rows; left > 0; --left) {
    const NormalisedRow row(model, op.kind, self.next(), op.eps);
    const Row& grad = grad_out.next();
    add_row_gradient(model, op.kind, row, grad, weight, grad_self);
    for (std::int64_t i = 0; i < std::ssize(of_weight); ++i)
      of_weight[i].add(times(model, row[i], grad[i]));
    for (std::int64_t i = 0; i < std::ssize(of_bias); ++i) of_bias[i].add({grad[i], 0});
  }
  Expectation expectation;
  expectation.push_back(grad_self.finish());
  expectation.push_back(column_totals(model, types[1], of_weight, rows));
  if (op.kind == NormKind::Layer)
    expectation.push_back(column_totals(model, types[2], of_bias, rows));
  return expectation;
}

}  // namespace assay::ops::norms
