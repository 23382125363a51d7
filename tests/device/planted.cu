// A CUDA plug-in with one planted fault for each check that assay makes on a device. nvcc builds it
// for a GPU, and the host's compiler for the mock, so that the same tests run on both.

#include <assay/plugin.h>

#include <array>
#include <cmath>
#include <functional>

#ifdef __CUDACC__
#define ON_DEVICE __device__
#else
#define ON_DEVICE
void launch_on_mock(std::function<void()> kernel);
void synchronize_mock();
#endif

namespace {

enum Fault {
  kNone,
  kSlow,
  kSynchronises,
  kFillsQueue,
  kWrongValue,
  kLeavesLast,
  kWritesGap,
  kWritesAfter,
  kWritesBefore,
  kWritesInput,
  kReadsAfter,
  kReadsBefore,
  kUsesSlack,
  kTraps
};

struct Row {
  float* x;
  float* y;
  int64_t n, x_step, y_step;
  Fault fault;
};

/// Faults need three elements, which is what shrinking should find.
ON_DEVICE void softmax(const Row& row) {
  const auto [x, y, n, x_step, y_step, planted] = row;
  const Fault fault = n >= 3 ? planted : kNone;
  double max = -INFINITY, sum = 0;
  for (int64_t i = 0; i < n; ++i) max = fmax(max, static_cast<double>(x[i * x_step]));
  for (int64_t i = 0; i < n; ++i) sum += exp(x[i * x_step] - max);
  if (fault == kWrongValue) sum *= 1.01;
  if (fault == kUsesSlack) sum += 0 * x[-1];
  for (int64_t i = 0; i < n - (fault == kLeavesLast ? 1 : 0); ++i) {
    y[i * y_step] = static_cast<float>(exp(x[i * x_step] - max) / sum);
  }
  if (fault == kWritesGap && y_step > 1) y[1] = 0;
  if (fault == kWritesAfter) y[(n - 1) * y_step + 1] = 0;
  if (fault == kWritesBefore) y[-1] = 0;
  if (fault == kWritesInput) x[0] = x[0] == 1 ? 2 : 1;
  // Far enough to reach a guard from any offset. Only a guard shows a read whose value goes unused.
  const volatile float* const seen = x;
  if (fault == kReadsAfter) sum = seen[(n - 1) * x_step + 16];
  if (fault == kReadsBefore) sum = seen[-16];
}

/// A step of SGD with momentum, on one element.
struct Step {
  float* param;
  const float* grad;
  float* velocity;
  float lr, momentum;
};

/// False, and nothing is done, unless the velocity is 1, as the tests have it before the call.
ON_DEVICE bool take_first_step(const Step& step) {
  if (*step.velocity != 1) return false;
  *step.velocity = step.momentum * *step.velocity + *step.grad;
  *step.param -= step.lr * *step.velocity;
  return true;
}

#ifdef __CUDACC__
__global__ void step_kernel(Step step) {
  if (!take_first_step(step)) __trap();
}

void launch(const Step& step, void* stream) {
  step_kernel<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(step);
}

void synchronize() { cudaDeviceSynchronize(); }

__global__ void kernel(Row row) {
  if (row.fault == kTraps && row.n >= 3) __trap();
  softmax(row);
}

void launch(const Row& row, void* stream) {
  kernel<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(row);
}
#else
void launch(const Step& step, void* /*stream*/) {
  launch_on_mock([step] {
    if (!take_first_step(step)) __builtin_trap();
  });
}

void synchronize() { synchronize_mock(); }

void launch(const Row& row, void* /*stream*/) {
  launch_on_mock([row] {
    if (row.fault == kTraps && row.n >= 3) __builtin_trap();
    softmax(row);
  });
}
#endif

template <Fault kFault>
AssayStatus run(const AssayCall* call) {
  const DLTensor& self = *assay_argument(call, "self")->tensors;
  const DLTensor& out = call->outputs[0];
  if (self.device.device_type != kDLCUDA || call->stream == nullptr) return ASSAY_ERROR;
  if (self.ndim != 1) return ASSAY_DECLINED;
  const int launches = kFault == kSlow ? 20 : kFault == kFillsQueue ? 1500 : 1;
  for (int repeat = 0; repeat < launches; ++repeat) {
    launch(Row{static_cast<float*>(self.data), static_cast<float*>(out.data), self.shape[0],
               self.strides[0], out.strides[0], kFault},
           call->stream);
  }
  if (kFault == kSynchronises) synchronize();
  return ASSAY_OK;
}

AssayStatus run_first_step(const AssayCall* call) {
  const auto data = [&](const char* name) {
    return static_cast<float*>(assay_argument(call, name)->tensors->data);
  };
  if (assay_argument(call, "param")->tensors->shape[0] != 1) return ASSAY_DECLINED;
  launch(Step{data("param"), data("grad"), data("momentum_buffer"),
              static_cast<float>(assay_float(call, "lr")),
              static_cast<float>(assay_float(call, "momentum"))},
         call->stream);
  return ASSAY_OK;
}

template <Fault kFault>
AssayKernel declare(const char* name) {
  return {.op = "softmax", .run = run<kFault>, .name = name, .dtypes = "f32", .device = kDLCUDA};
}

}  // namespace

const AssayPlugin* assay_plugin() {
  static const std::array kernels{declare<kNone>("right"),
                                  declare<kSlow>("slow"),
                                  declare<kSynchronises>("synchronises"),
                                  declare<kFillsQueue>("fills_queue"),
                                  declare<kWrongValue>("wrong_value"),
                                  declare<kLeavesLast>("leaves_last"),
                                  declare<kWritesGap>("writes_gap"),
                                  declare<kWritesAfter>("writes_after"),
                                  declare<kWritesBefore>("writes_before"),
                                  declare<kWritesInput>("writes_input"),
                                  declare<kReadsAfter>("reads_after"),
                                  declare<kReadsBefore>("reads_before"),
                                  declare<kUsesSlack>("uses_slack"),
                                  declare<kTraps>("traps"),
                                  AssayKernel{.op = "sgd_step",
                                              .run = run_first_step,
                                              .name = "first_step",
                                              .dtypes = "f32",
                                              .lacks = "dampening weight_decay nesterov",
                                              .device = kDLCUDA}};
  static const AssayPlugin plugin{ASSAY_PLUGIN_VERSION, kernels.size(), kernels.data()};
  return &plugin;
}
