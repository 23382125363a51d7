// What runs on the pretend GPU: the reference in place of assay's CUDA kernels, LibTorch's CPU
// kernels in place of its CUDA ones, and whatever a plug-in launches.

#include <string>

#include "assay/cuda.hpp"
#include "assay/reference.hpp"
#include "backends/gpu/device.hpp"
#include "backends/libtorch/libtorch.hpp"
#include "tests/device/mock/gpu.hpp"

namespace assay {
namespace {

constexpr double kOwnMicroseconds = 100, kLibTorchMicroseconds = 300, kPluginMicroseconds = 200;

template <class Op>
void launch_reference(const Op& op, const cuda::Context& context) {
  if (mock::has_setting("failed-launch")) throw cuda::RuntimeError("the launch failed");
  validate(op);
  mock::launch(
      [op, flag = context.errors] {
        try {
          reference::run(op);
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
              mock::run_now(launch.run);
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

namespace cuda {

#define DEFINE_RUN(Op) \
  void run(const Op& op, const Context& context) { launch_reference(op, context); }
ASSAY_FOR_EACH_OP(DEFINE_RUN)

}  // namespace cuda
}  // namespace assay

/// For plug-ins, which find it in the program.
__attribute__((visibility("default"))) void launch_on_mock(std::function<void()> kernel) {
  assay::mock::launch(std::move(kernel), assay::kPluginMicroseconds);
}
