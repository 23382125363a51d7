// What runs on the pretend GPU: the reference in place of assay's CUDA kernels, LibTorch's CPU
// kernels in place of its CUDA ones, the timer's kernels, and whatever a plug-in launches. The
// first two compute nothing while they are timed, since nobody reads those results.

#include <string>
#include <utility>

#include "assay/cuda.hpp"
#include "assay/reference.hpp"
#include "backends/gpu/device.hpp"
#include "backends/gpu/timer_kernels.hpp"
#include "backends/libtorch/libtorch.hpp"
#include "tests/device/mock/gpu.hpp"

namespace assay {
namespace {

constexpr double kOwnMicroseconds = 100, kLibTorchMicroseconds = 300, kPluginMicroseconds = 200;
constexpr double kReadMicroseconds = 1000;

template <class Op>
void launch_reference(const Op& op, const cuda::Context& context) {
  if (mock::has_setting("failed-launch")) throw cuda::RuntimeError("the launch failed");
  validate(op);
  mock::launch(
      [op, flag = context.errors, is_timed = mock::is_held()] {
        try {
          if (!is_timed) reference::run(op);
        } catch (const InvalidArgument&) {
          if (!mock::has_setting("no-flag")) flag->problem = 1;
        }
      },
      kOwnMicroseconds);
}

class MockLibTorch : public Kernel {
 public:
  MockLibTorch() : Kernel("libtorch:cuda", false) {}

  std::optional<Support> support(const Op& op) const override { return on_cpu_->support(op); }

  PreparedCall prepare(const Call& call) override {
    PreparedCall launch;
    mock::run_now([&] { launch = on_cpu_->prepare(call); });
    return {[launch] {
              mock::launch([] {}, kLibTorchMicroseconds);
              if (!mock::is_held()) mock::run_now(launch.run);
            },
            launch.results};
  }

 private:
  std::unique_ptr<Kernel> on_cpu_ = make_libtorch_kernel();
};

}  // namespace

bool device::has_libtorch_kernel() { return !mock::has_setting("no-libtorch"); }

Kernels device::load_libtorch_kernel(const LoadRequest&) {
  return single_kernel(adapt(std::make_unique<MockLibTorch>(), nullptr));
}

cudaError_t device::launch_read(void* data, std::int64_t bytes, int, cudaStream_t) {
  if (!mock::is_mapped(data, bytes)) return cudaErrorInvalidValue;
  mock::enqueue([bytes] {
    mock::timeline().microseconds += kReadMicroseconds;
    if (bytes >= mock::kL2Bytes) mock::timeline().l2 = mock::Cache::Clean;
  });
  return mock::enter(__func__);
}

cudaError_t device::launch_hold(HoldFlags* flags, std::uint64_t number,
                                std::chrono::nanoseconds limit, cudaStream_t) {
  mock::hold([=] { return flags->released >= number; }, limit, [=] { flags->expired = number; });
  return mock::enter(__func__);
}

cudaError_t device::launch_empty(cudaStream_t) {
  mock::launch([] {}, mock::has_setting("slow-launch") ? 30 : 3);
  return mock::enter(__func__);
}

namespace cuda {

#define DEFINE_RUN(Op) \
  void run(const Op& op, const Context& context) { launch_reference(op, context); }
ASSAY_FOR_EACH_OP(DEFINE_RUN)

}  // namespace cuda
}  // namespace assay

/// For plug-ins, which find it in the program.
__attribute__((visibility("default"))) void launch_on_mock(std::function<void()> kernel) {
  // The driver loads a module at its first launch, and waits for the device to do so.
  static bool is_loaded = false;
  if (!std::exchange(is_loaded, true)) assay::mock::finish();
  assay::mock::launch(std::move(kernel), assay::kPluginMicroseconds);
}

__attribute__((visibility("default"))) void synchronize_mock() { assay::mock::finish(); }
