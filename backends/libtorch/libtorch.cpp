#include "backends/libtorch/libtorch.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>
#include <omp.h>
#include <torch/version.h>

#include <algorithm>
#include <array>

#include "backends/libtorch/aten.hpp"
#include "backends/libtorch/recycled_results.hpp"
#include "harness/op/op.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace aten {
namespace {

#define ASSAY_ROW(member, name, torch, aten, ...) at::ScalarType::aten,
constexpr std::array kScalarTypes{ASSAY_FOR_EACH_DTYPE(ASSAY_ROW)};
#undef ASSAY_ROW

/// The device that `wrap` assumes. A view does not record its device, so `run_without_autograd`
/// sets this.
thread_local at::Device device_of_views = at::kCPU;

}  // namespace

at::ScalarType scalar_type_of(DType dtype) { return kScalarTypes.at(std::size_t(dtype)); }

at::Tensor wrap(const TensorView& view) {
  return at::for_blob(const_cast<void*>(view.data), array_of(view.sizes))
      .strides(array_of(view.strides))
      .options(at::device(device_of_views).dtype(scalar_type_of(view.dtype)))
      .target_device(device_of_views)
      .make_tensor();
}

TensorView view_of(const at::Tensor& tensor) {
  const auto dtype = std::ranges::find(kScalarTypes, tensor.scalar_type()) - kScalarTypes.begin();
  TORCH_CHECK(dtype < std::ssize(kScalarTypes), "unexpected dtype ", tensor.scalar_type());
  return {tensor.const_data_ptr(), static_cast<DType>(dtype), Dims(tensor.sizes()),
          Dims(tensor.strides())};
}

at::Tensor upcast(const TensorView& view) {
  if (!is_float(view.dtype)) return wrap(view);
  return wrap(view).to(at::kDouble, false, false, at::MemoryFormat::Contiguous);
}

at::Tensor widen(const at::Tensor& tensor) {
  return at::isReducedFloatingType(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

void keep_thread_count() {
  static thread_local const bool done = [] {
    const int threads = omp_get_max_threads();
    at::internal::lazy_init_num_threads();
    omp_set_num_threads(threads);
    return true;
  }();
  static_cast<void>(done);
}

void run_without_autograd(const std::function<void()>& function, at::Device device) {
  keep_thread_count();
  device_of_views = device;
  const auto back_to_cpu = c10::make_scope_exit([] { device_of_views = at::kCPU; });
  const c10::InferenceMode no_autograd;
  try {
    function();
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

OwnedTensor to_owned(const at::Tensor& tensor) {
  const auto owner = std::make_shared<at::Tensor>(tensor.contiguous());
  const TensorView view = view_of(*owner);
  return {contiguous_view(owner->data_ptr(), view.dtype, view.sizes), owner};
}

}  // namespace aten

namespace {

class LibTorchKernel : public Kernel {
 public:
  LibTorchKernel(std::string spec, at::Device device)
      : Kernel(std::move(spec), false), device_(device) {}

  std::optional<Support> support(const Op& op) const override {
    if (dynamic_cast<const aten::HasBaseline*>(&op) == nullptr) return std::nullopt;
    return Support{};
  }

  PreparedCall prepare(const Call& call) override {
    struct State {
      aten::Baseline baseline;
      aten::Tensors allocated;
      aten::Tensors converted;
    };
    const auto state = std::make_shared<State>();
    const auto& op = dynamic_cast<const aten::HasBaseline&>(*call.test_case->op);
    aten::run_without_autograd([&] { state->baseline = op.baseline(call); }, device_);
    const auto run = [state] {
      const RecycledResults recycled([&] { state->allocated.clear(); });
      aten::run_without_autograd([&] { state->allocated = state->baseline.run(); });
    };
    const auto results = [state, &call] {
      if (state->allocated.empty()) return call.results();
      aten::run_without_autograd([&] {
        const auto& convert = state->baseline.convert;
        state->converted = convert ? convert(state->allocated) : state->allocated;
        for (at::Tensor& result : state->converted) result = result.cpu();
      });
      std::vector<TensorView> views;
      std::ranges::transform(state->converted, std::back_inserter(views), aten::view_of);
      return views;
    };
    return {run, results};
  }

 private:
  at::Device device_;
};

}  // namespace

std::unique_ptr<Kernel> make_libtorch_kernel() {
  return std::make_unique<LibTorchKernel>("libtorch", at::kCPU);
}

std::unique_ptr<Kernel> make_libtorch_cuda_kernel() {
  const at::Device gpu(at::kCUDA, 0);
  try {
    // LibTorch's CUDA set-up is slow, and must not count against the first case's timeout.
    aten::run_without_autograd([&] { at::ones({1}, gpu).cpu(); });
  } catch (const std::runtime_error& error) {
    throw UsageError(std::string("LibTorch cannot use the GPU: ") + error.what());
  }
  return std::make_unique<LibTorchKernel>("libtorch:cuda", gpu);
}

std::string libtorch_version() { return TORCH_VERSION; }

}  // namespace assay
