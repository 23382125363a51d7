// assay's own softmax as a plug-in, as it is and exactly 10% slower, for scripts/measure-gate.

#include <array>
#include <chrono>
#include <span>

#include "assay/cpu.hpp"
#include "assay/plugin.h"

namespace {

assay::OutputView view_of(const DLTensor& tensor) {
  return {tensor.data, assay::DType::F32, assay::Dims(std::span(tensor.shape, tensor.ndim)),
          assay::Dims(std::span(tensor.strides, tensor.ndim))};
}

template <int kPercentSlower>
AssayStatus softmax(const AssayCall* call) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  assay::cpu::run(assay::Softmax{.self = view_of(*assay_argument(call, "self")->tensors),
                                 .dim = *assay_argument(call, "dim")->ints,
                                 .out = view_of(*call->outputs)});
  const Clock::time_point end = start + (Clock::now() - start) * (100 + kPercentSlower) / 100;
  while (Clock::now() < end) {
  }
  return ASSAY_OK;
}

}  // namespace

const AssayPlugin* assay_plugin() {
  static const std::array kernels{AssayKernel{"softmax", softmax<0>, "plain", "f32"},
                                  AssayKernel{"softmax", softmax<10>, "slow", "f32"}};
  static const AssayPlugin plugin{ASSAY_PLUGIN_VERSION, kernels.size(), kernels.data()};
  return &plugin;
}
