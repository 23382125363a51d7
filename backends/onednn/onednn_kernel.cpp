#include <algorithm>
#include <array>
#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>

#include "backends/builtin/core_struct.hpp"
#include "backends/loaders.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

using Arguments = std::unordered_map<int, dnnl::memory>;

struct BoundPrimitive {
  dnnl::primitive primitive;
  Arguments arguments;
};

dnnl::memory memory_of(const dnnl::engine& engine, const TensorView& view, const Dims& sizes) {
  if (view.numel() == 0 || sizes.empty()) throw Declined("oneDNN takes no empty or 0-d tensor");
  using Type = dnnl::memory::data_type;
  const Type type = view.dtype == DType::F32   ? Type::f32
                    : view.dtype == DType::F16 ? Type::f16
                                               : Type::bf16;
  const Dims strides = contiguous_strides(sizes);
  return {{{sizes.begin(), sizes.end()}, type, dnnl::memory::dims(strides.begin(), strides.end())},
          engine,
          const_cast<void*>(view.data)};
}

dnnl::memory memory_of(const dnnl::engine& engine, const TensorView& view) {
  return memory_of(engine, view, view.sizes);
}

template <class Primitive>
BoundPrimitive bound(const typename Primitive::primitive_desc& description, Arguments arguments) {
  // oneDNN's reference implementations exist only for testing, and take seconds on a large tensor.
  if (std::string_view(description.impl_info_str()).starts_with("ref")) {
    throw Declined("oneDNN has only its reference loop for this");
  }
  return {Primitive(description), std::move(arguments)};
}

dnnl::softmax_forward::primitive_desc describe_softmax(const dnnl::memory& like, SoftmaxKind kind,
                                                       std::int64_t dim, dnnl::prop_kind use) {
  const dnnl::memory::desc layout = like.get_desc();
  return {
      like.get_engine(),
      use,
      kind == SoftmaxKind::Log ? dnnl::algorithm::softmax_log : dnnl::algorithm::softmax_accurate,
      layout,
      layout,
      wrap_dim(dim, layout.get_ndims())};
}

BoundPrimitive bind_primitive(const dnnl::engine& engine, const Softmax& op) {
  const dnnl::memory self = memory_of(engine, op.self);
  return bound<dnnl::softmax_forward>(
      describe_softmax(self, op.kind, op.dim, dnnl::prop_kind::forward_inference),
      {{DNNL_ARG_SRC, self}, {DNNL_ARG_DST, memory_of(engine, op.out)}});
}

BoundPrimitive bind_primitive(const dnnl::engine& engine, const SoftmaxBackward& op) {
  const dnnl::memory output = memory_of(engine, op.output);
  const dnnl::memory::desc layout = output.get_desc();
  const auto forward = describe_softmax(output, op.kind, op.dim, dnnl::prop_kind::forward_training);
  return bound<dnnl::softmax_backward>(
      {engine, forward.get_algorithm(), layout, layout, layout, forward.get_axis(), forward},
      {{DNNL_ARG_DST, output},
       {DNNL_ARG_DIFF_DST, memory_of(engine, op.grad)},
       {DNNL_ARG_DIFF_SRC, memory_of(engine, op.grad_input)}});
}

dnnl::algorithm algorithm_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::Max: return dnnl::algorithm::reduction_max;
    case Reduction::Min: return dnnl::algorithm::reduction_min;
    case Reduction::Mean: return dnnl::algorithm::reduction_mean;
    default: return dnnl::algorithm::reduction_sum;
  }
}

BoundPrimitive bind_primitive(const dnnl::engine& engine, const Reduce& op) {
  const Dims kept = reduced_sizes(op.self.sizes, dim_mask(op.dim, op.self.rank()), true);
  const dnnl::memory self = memory_of(engine, op.self), out = memory_of(engine, op.out, kept);
  return bound<dnnl::reduction>(
      {engine, algorithm_of(op.reduction), self.get_desc(), out.get_desc(), 0, 0},
      {{DNNL_ARG_SRC, self}, {DNNL_ARG_DST, out}});
}

template <class Other>
BoundPrimitive bind_primitive(const dnnl::engine& /*engine*/, const Other& /*op*/) {
  throw Declined("oneDNN lacks this op");
}

bool has_primitive(const Op& op) {
  constexpr std::array kOps{
      "softmax", "log_softmax", "softmax_backward", "log_softmax_backward", "amax", "amin",
      "sum",     "mean"};
  return std::ranges::count(kOps, op.name) > 0;
}

class OneDnnKernel : public Kernel {
 public:
  OneDnnKernel() : Kernel("onednn", false) {}

  std::optional<Support> support(const Op& op) const override {
    if (!own_kernel_support(op) || !has_primitive(op)) return std::nullopt;
    return Support{.dtypes = {DType::F32, DType::F16, DType::BF16},
                   .needs_contiguous_inputs = true,
                   .needs_contiguous_outputs = true};
  }

  PreparedCall prepare(const Call& call) override {
    try {
      const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
      const BoundPrimitive ready = std::visit(
          [&](const auto& op) {
            validate(op);
            return bind_primitive(engine, op);
          },
          to_any_op(call));
      return {[ready, engine, stream = dnnl::stream(engine)]() mutable {
                ready.primitive.execute(stream, ready.arguments);
                stream.wait();
              },
              [&call] { return std::vector<TensorView>{call.outputs.front()}; }};
    } catch (const dnnl::error&) {
      throw Declined("oneDNN has no primitive for this shape and dtype on this CPU");
    }
  }
};

}  // namespace

Kernels load_onednn_kernel(const LoadRequest&) {
  return single_kernel(std::make_unique<OneDnnKernel>());
}

}  // namespace assay
