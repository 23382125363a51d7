#include "ops/common/aten_op.hpp"

#include <cmath>

namespace assay::ops {
namespace {

/// Covers the products of two errors that the derivations leave out, and the error of an oracle
/// that is at least 11 bits more precise than the kernel.
constexpr double kSecondOrder = 1 + 0x1p-8;

void add_oracle_error(ExpectedOutput& output, Oracle oracle) {
  if (output.type.dtype != DType::F64) {
    for (Bound& bound : output.bounds) bound.error *= kSecondOrder;
    return;
  }
  // LibTorch's f64 may lose as much as the kernel's. Either oracle then rounds its result to f64.
  const double factor = oracle == Oracle::LibTorch ? 2 * kSecondOrder : kSecondOrder;
  const auto* const values = static_cast<const double*>(output.values.view.data);
  for (std::size_t i = 0; i < output.bounds.size(); ++i) {
    double& error = output.bounds[i].error;
    if (error > 0 && std::isfinite(values[i]))
      error = error * factor + std::abs(values[i]) * 0x1p-53;
  }
}

}  // namespace

Expectation AtenOp::expect(const Call& call, Oracle wanted, const Allowances& allowances) const {
  std::optional<std::vector<OwnedTensor>> values;
  if (wanted == Oracle::Reference) values = reference_values(call);
  const Oracle used = values ? Oracle::Reference : Oracle::LibTorch;
  if (!values) {
    aten::run_without_autograd([&] {
      std::ranges::transform(oracle(call), std::back_inserter(values.emplace()), aten::to_owned);
    });
  }
  std::vector<Bounds> all_bounds = bounds(call, allowances);
  all_bounds.resize(call.outputs.size());

  Expectation expectation;
  expectation.reserve(call.outputs.size());
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    OwnedTensor& value = values->at(i);
    if (value.view.sizes != call.outputs[i].sizes) {
      throw std::logic_error("the oracle gives an output of shape " + to_string(value.view.sizes) +
                             ", and output_types one of " + to_string(call.outputs[i].sizes));
    }
    expectation.push_back({call.outputs[i].type(), std::move(value), std::move(all_bounds[i])});
    add_oracle_error(expectation.back(), used);
  }
  return expectation;
}

}  // namespace assay::ops
