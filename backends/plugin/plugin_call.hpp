#pragma once

#include <array>
#include <deque>
#include <vector>

#include "assay/plugin.h"
#include "harness/case/call.hpp"

namespace assay {

inline bool is_for_cuda(const AssayKernel& kernel) { return kernel.device == kDLCUDA; }

/// A call in the form of the C plug-in interface, and the storage that it points into.
class PluginCall {
 public:
  PluginCall(const AssayKernel& kernel, const Call& call);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  /// Throws Declined, or another exception for an error.
  void run();

  std::vector<TensorView> results() const;

 private:
  DLTensor to_dlpack(const TensorView& view);

  const AssayKernel& kernel_;
  const Call& source_;
  std::deque<Dims> extents_;  ///< Copies, since DLPack's pointers to them are not const.
  std::deque<std::int64_t> scalars_;
  std::vector<double> floats_;
  std::vector<DLTensor> tensors_;
  std::vector<AssayArgument> arguments_;
  std::array<char, 1024> message_{};
  AssayCall call_{};
};

}  // namespace assay
