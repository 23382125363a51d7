#include <fmt/format.h>

#include "assay/cuda.hpp"
#include "backends/builtin/core_struct.hpp"
#include "backends/gpu/block.hpp"
#include "backends/gpu/device.hpp"
#include "backends/gpu/runtime.hpp"
#include "system/usage_error.hpp"

namespace assay::device {
namespace {

class OwnCudaKernel : public Kernel {
 public:
  OwnCudaKernel()
      : Kernel("cuda", true),
        flag_(allocate(sizeof(cuda::ErrorFlag))),
        context_{open_gpu().stream, reinterpret_cast<cuda::ErrorFlag*>(flag_.data.get())} {}

  std::optional<Support> support(const Op& op) const override { return own_kernel_support(op); }

  PreparedCall prepare(const Call& call) override {
    check(cudaMemsetAsync(context_.errors, 0, sizeof(cuda::ErrorFlag), context_.stream),
          "cudaMemsetAsync");
    return {[this, op = to_any_op(call)] { queue(op); },
            [this, &call] {
              throw_if_flagged();
              return call.results();
            }};
  }

 private:
  void queue(const AnyOp& op) const {
    try {
      std::visit([&](const auto& bound) { cuda::run(bound, context_); }, op);
    } catch (const cuda::RuntimeError& error) {
      // Any other exception type would be taken for the correct rejection of an invalid case.
      throw FatalFault(FailureKind::Error, error.what());
    }
  }

  void throw_if_flagged() const {
    cuda::ErrorFlag flag;
    check(cudaMemcpy(&flag, context_.errors, sizeof flag, cudaMemcpyDeviceToHost), "cudaMemcpy");
    cuda::throw_if_raised(flag);
  }

  Block flag_;
  cuda::Context context_;
};

constexpr std::string_view kSimulatorAdvice =
    "--kernel cuda-sim can fuzz and replay these kernels with no GPU, but cannot time them.";

const cudaDeviceProp& gpu_for_own_kernels() {
  try {
    return open_gpu().properties;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} {}", error.what(), kSimulatorAdvice));
  }
}

}  // namespace

Kernels load_own_kernel(const LoadRequest&) {
  const cudaDeviceProp& gpu = gpu_for_own_kernels();
  if (!runs_own_kernels(gpu)) {
    throw UsageError(fmt::format(
        "assay's CUDA kernels need sm_80 or later, and {} is sm_{}{}. Choose another GPU with "
        "CUDA_VISIBLE_DEVICES. {}",
        gpu.name, gpu.major, gpu.minor, kSimulatorAdvice));
  }
  return single_kernel(adapt(std::make_unique<OwnCudaKernel>(), stream()));
}

}  // namespace assay::device
