#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <omp.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "argument.hpp"
#include "assay/cpu.hpp"
#include "huge_pages.hpp"
#include "values.hpp"
#ifdef ASSAY_HAS_CUDA
#include "cuda/launch.hpp"
#endif

namespace assay::torch_ops {

/// The arguments of a call, which are the last values on the dispatcher's stack.
class Arguments {
 public:
  Arguments(const c10::OperatorHandle& op, const Stack& stack, at::Device device = at::kCPU)
      : schema_(op.schema()),
        values_(torch::jit::last(stack, schema_.arguments().size())),
        device_(device) {}

  at::ArrayRef<c10::IValue> values() const { return values_; }

  at::Device device() const { return device_; }
  const std::string& op_name() const { return schema_.name(); }

  Argument operator[](std::size_t i) const {
    return {values_[i], schema_.arguments()[i].name(), device_};
  }

  std::optional<int> position_of(std::string_view name) const {
    return schema_.argumentIndexWithName(name);
  }

  /// `check_storage` for every tensor.
  void check_storages() const {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const std::string& name = schema_.arguments()[i].name();
      std::size_t member = 0;
      for_each_tensor(values_[i], [&](const at::Tensor& tensor) {
        const std::string place = values_[i].isList() ? "[" + std::to_string(member++) + "]" : "";
        check_storage(op_name(), name + place, tensor);
      });
    }
  }

  /// Throws `error` as a RuntimeError that names the op.
  [[noreturn]] void raise(const InvalidArgument& error) const {
    C10_THROW_ERROR(Error, op_name() + ": " + error.what());
  }

  /// For structured bindings, in the order of the schema.
  template <std::size_t kCount>
  std::array<Argument, kCount> first() const {
    return [this]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::array{(*this)[kIndex]...};
    }(std::make_index_sequence<kCount>());
  }

 private:
  const c10::FunctionSchema& schema_;
  at::ArrayRef<c10::IValue> values_;
  at::Device device_;
};

/// A call on CPU, CUDA or Meta tensors. It collects the outputs, which are always contiguous.
class Call : public Arguments {
 public:
  Call(const c10::OperatorHandle& op, const Stack& stack, bool shapes_only, at::Device device)
      : Arguments(op, stack, device), shapes_only_(shapes_only) {}

  /// Checks `op`, allocates its outputs into the views `outputs`, which are its members, and runs
  /// it.
  template <class Op, class... Views>
  void run(const Op& op, Views&... outputs) {
    [[maybe_unused]] const auto types = output_types(op);
    [[maybe_unused]] std::size_t next = 0;
    (results_.emplace_back(allocate(types[next++], outputs)), ...);
    launch(op);
  }

  /// The same for an op whose output is one list. Large outputs share a block if `may_share`.
  template <class Op>
  void run_group(const Op& op, std::span<const OutputView>& outputs, bool may_share = true) {
    const std::vector<TensorType> types = output_types(op);
    std::vector<OutputView> views(types.size());
    c10::List<at::Tensor> tensors;
    tensors.reserve(types.size());
    std::optional<OutputBlock> block;
    if (may_share && OutputBlock::suits(types) && (*this)[0].list()[0].toTensor().is_cpu())
      block.emplace(types);
    for (std::size_t k = 0; k < types.size(); ++k) {
      tensors.push_back(block ? block->take(types[k], views[k]) : allocate(types[k], views[k]));
    }
    results_.emplace_back(std::move(tensors));
    outputs = views;
    launch(op);
    outputs = {};
  }

  void add_result(c10::IValue result) { results_.push_back(std::move(result)); }

  /// Replaces the arguments on `stack` with the results. No Argument may be used afterwards.
  void finish(Stack& stack) {
    torch::jit::drop(stack, values().size());
    for (c10::IValue& result : results_) stack.push_back(std::move(result));
  }

 private:
  at::Tensor allocate(const TensorType& type, OutputView& view) const {
    const at::IntArrayRef sizes(type.sizes.begin(), type.sizes.end());
    if (shapes_only_) return at::detail::empty_meta(sizes, scalar_type_of(type.dtype));
    at::Tensor tensor =
        device().is_cpu()
            ? at::detail::empty_cpu(sizes, scalar_type_of(type.dtype))
            : at::empty(sizes, at::device(device()).dtype(scalar_type_of(type.dtype)));
    view = contiguous_view(tensor.mutable_data_ptr(), type.dtype, type.sizes);
    if (device().is_cpu()) prefer_huge_pages(view.data, tensor.nbytes());
    return tensor;
  }

  template <class Op>
  void launch(const Op& op) const {
    if (shapes_only_) return;
#ifdef ASSAY_HAS_CUDA
    if (device().is_cuda()) return launch_on_gpu(op, op_name(), device());
#endif
    // OpenMP keeps a count per thread, and PyTorch sets that of a new thread only when asked for
    // it. The two still differ afterwards if PyTorch uses another OpenMP library than we do.
    const int threads = at::get_num_threads();
    if (threads != omp_get_max_threads()) omp_set_num_threads(threads);
    cpu::run(op);
  }

  bool shapes_only_;
  c10::SmallVector<c10::IValue, 4> results_;
};

/// An output of a call whose sizes are symbolic, as they are under torch.compile.
inline at::Tensor symbolic_tensor(c10::SymIntArrayRef sizes, at::ScalarType dtype) {
  return at::detail::empty_symint_meta(sizes, dtype, at::kStrided, at::kMeta, false, std::nullopt);
}

/// The symbolic output of every op that keeps the shape and dtype of argument `kIndex`.
template <std::size_t kIndex>
void shaped_like(Call& call) {
  const at::Tensor& model = call[kIndex].tensor();
  call.add_result(symbolic_tensor(model.sym_sizes(), model.scalar_type()));
}

}  // namespace assay::torch_ops
