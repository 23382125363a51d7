#include "tests/semantics/kernels.hpp"

#include <span>

#include "assay/cpu.hpp"
#include "assay/reference.hpp"
#ifdef ASSAY_HAS_SIMULATOR
#include "assay/cuda_sim.hpp"
#endif

namespace assay::test {
namespace {

std::vector<TensorType> types_of(const AnyOp& any) {
  return std::visit(
      [](const auto& op) {
        const auto types = output_types(op);
        return std::vector<TensorType>(types.begin(), types.end());
      },
      any);
}

template <class Op>
void set_outputs(Op& op, [[maybe_unused]] std::span<const OutputView> views) {
  if constexpr (std::is_same_v<Op, EmbeddingBag>) {
    op.output = views[0];
    op.offset2bag = views[1];
    op.bag_size = views[2];
    op.max_indices = views[3];
  } else if constexpr (std::is_same_v<Op, EmbeddingBagSparseBackward>) {
    op.rows = views[0];
    op.values = views[1];
    op.count = views[2];
  } else if constexpr (std::is_same_v<Op, EmbeddingBagBackward>) {
    op.grad_weight = views[0];
  } else if constexpr (std::is_same_v<Op, TableBatchedEmbeddingBag> ||
                       std::is_same_v<Op, QuantizedEmbeddingBag>) {
    op.output = views[0];
  } else if constexpr (std::is_same_v<Op, TableBatchedEmbeddingBagBackward>) {
    op.grad_weights = views;
  } else if constexpr (requires { op.grad_per_sample_weights; }) {
    op.grad_per_sample_weights = views[0];
  } else if constexpr (std::is_same_v<Op, BatchIndexSelectBackward>) {
    op.grad_inputs = views[0];
  } else if constexpr (std::is_same_v<Op, GroupIndexSelect>) {
    op.out = views;
  } else if constexpr (std::is_same_v<Op, GroupIndexSelectBackward>) {
    op.grad_input_group = views;
  } else if constexpr (std::is_same_v<Op, NormBackward>) {
    op.grad_self = views[0];
    op.grad_weight = views[1];
    op.grad_bias = views[2];
  } else if constexpr (requires { op.grad_input; }) {
    op.grad_input = views[0];
  } else if constexpr (!std::is_same_v<Op, TableBatchedEmbeddingBagUpdate>) {
    op.out = views[0];
  }
}

/// Outputs of the given types, which `op` is made to write to.
struct Outputs {
  Outputs(AnyOp& op, const std::vector<TensorType>& types) : tensors(types.begin(), types.end()) {
    for (Tensor& tensor : tensors) views.push_back(tensor.output());
    std::visit([&](auto& alternative) { set_outputs(alternative, views); }, op);
  }

  std::vector<Tensor> tensors;
  std::vector<OutputView> views;
};

template <class Action>
testing::AssertionResult throws(Action action, std::string_view message) {
  try {
    action();
  } catch (const InvalidArgument& error) {
    if (std::string_view(error.what()).starts_with(message)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "'" << error.what() << "' is not '" << message << "'";
  }
  return testing::AssertionFailure() << "nothing was thrown for '" << message << "'";
}

std::vector<Variant> variants(std::span<const DType> dtypes) {
  std::vector<std::string> kernels = cpu::targets();
  kernels.emplace_back("reference");
#ifdef ASSAY_HAS_SIMULATOR
  kernels.emplace_back("cuda_sim");
#endif
  std::vector<Variant> result;
  for (const std::string& kernel : kernels) {
    for (const DType dtype : dtypes) result.push_back({kernel, dtype});
  }
  return result;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Variant& variant) {
  return stream << variant.kernel << '_' << name_of(variant.dtype);
}

void Kernels::run_as_given(const AnyOp& op) {
  if (GetParam().kernel == "reference") {
    std::visit([](const auto& alternative) { reference::run(alternative); }, op);
#ifdef ASSAY_HAS_SIMULATOR
  } else if (GetParam().kernel == "cuda_sim") {
    cuda::sim::run(op);
#endif
  } else {
    cpu::use_target(GetParam().kernel);
    std::visit([](const auto& alternative) { cpu::run(alternative); }, op);
  }
}

std::vector<Tensor> Kernels::run_all(AnyOp op) {
  Outputs outputs(op, types_of(op));
  run_as_given(op);
  return std::move(outputs.tensors);
}

Tensor Kernels::run(const AnyOp& op) { return std::move(run_all(op).at(0)); }

testing::AssertionResult Kernels::rejects(const AnyOp& op, std::string_view message) {
  try {
    types_of(op);
  } catch (const InvalidArgument&) {
    // There are no outputs to allocate, but the kernel must still find the fault for itself.
    return throws([&] { run_as_given(op); }, message);
  }
  return throws([&] { run_all(op); }, message);
}

testing::AssertionResult Kernels::checks_outputs(AnyOp op, const std::vector<std::string>& names) {
  for (std::size_t k = 0; k < names.size(); ++k) {
    for (const std::string problem : {"shape", "dtype"}) {
      std::vector<TensorType> types = types_of(op);
      if (problem == "shape") {
        types.at(k).sizes.push_back(2);
      } else {
        types.at(k).dtype = DType::I8;
      }
      const Outputs outputs(op, types);
      auto result = throws([&] { run_as_given(op); }, names[k] + " has " + problem);
      if (!result) return result;
    }
  }
  return testing::AssertionSuccess();
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(variants(std::array{DType::F32})),
                         [](const auto& test) { return test.param.kernel; });
INSTANTIATE_TEST_SUITE_P(, FloatKernels, testing::ValuesIn(variants(kFloatDTypes)),
                         testing::PrintToStringParamName());

}  // namespace assay::test
