#include "harness/verdict/expectation.hpp"

#include <cmath>
#include <functional>

#include "assay/reference.hpp"
#include "harness/bounds/bounds.hpp"
#include "harness/case/traverse.hpp"
#include "harness/libtorch/libtorch.hpp"

namespace assay {
namespace {

/// Covers the products of two errors that the derivations leave out, and the error of an oracle
/// that is at least 11 bits more precise than the kernel.
constexpr double kSecondOrder = 1 + 0x1p-8;

/// A copy of a float view in `dtype`, with each value passed through `change`.
template <class Change>
OwnedTensor copy_as(DType dtype, const TensorView& view, Change change) {
  OwnedTensor copy = allocate_tensor({dtype, view.sizes});
  std::int64_t position = 0;
  for_each_element(view, [&](const void* element) {
    store_real(dtype, copy.view.address(position++), change(load_real(view.dtype, element)));
  });
  return copy;
}

/// In f64 like LibTorch's oracle, because a result that was already rounded is no true value.
std::vector<OwnedTensor> run_reference(const Call& call) {
  std::vector<OwnedTensor> upcast;
  std::vector<OwnedTensor> outputs;
  Call redirected = call;
  for (TensorView& input : redirected.inputs) {
    if (!is_float(input.dtype) || input.dtype == DType::F64) continue;
    input = upcast.emplace_back(copy_as(DType::F64, input, std::identity())).view;
  }
  for (OutputView& output : redirected.outputs) {
    const DType dtype = is_float(output.dtype) ? DType::F64 : output.dtype;
    output = outputs.emplace_back(allocate_tensor({dtype, output.sizes})).view;
  }
  std::visit([](const auto& op) { reference::run(op); }, bind(redirected));
  return outputs;
}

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

Expectation expect(const Call& call, Oracle oracle, const Allowances& allowances) {
  const AnyOp op = bind(call);
  std::vector<OwnedTensor> values =
      oracle == Oracle::LibTorch ? run_oracle(op) : run_reference(call);
  std::vector<Bounds> bounds =
      std::visit([&](const auto& bound_op) { return bounds_of(bound_op, allowances); }, op);
  bounds.resize(call.outputs.size());

  Expectation expectation;
  expectation.reserve(call.outputs.size());
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (values.at(i).view.sizes != call.outputs[i].sizes) {
      throw std::logic_error("the oracle gives an output of shape " +
                             to_string(values[i].view.sizes) + ", and core one of " +
                             to_string(call.outputs[i].sizes));
    }
    expectation.push_back({call.outputs[i].type(), std::move(values[i]), std::move(bounds[i])});
    add_oracle_error(expectation.back(), oracle);
  }
  return expectation;
}

Expectation expect_with_flushed_inputs(const Call& call, const Allowances& allowances) {
  std::vector<OwnedTensor> copies;
  Call flushed = call;
  for (TensorView& input : flushed.inputs) {
    if (!is_float(input.dtype)) continue;
    const auto flush = [smallest = format_of(input.dtype).smallest_normal()](double value) {
      return std::abs(value) < smallest ? std::copysign(0.0, value) : value;
    };
    input = copies.emplace_back(copy_as(input.dtype, input, flush)).view;
  }
  // The reference allocates its results, whereas LibTorch's may be views of the copies.
  return expect(flushed, Oracle::Reference, allowances);
}

}  // namespace assay
