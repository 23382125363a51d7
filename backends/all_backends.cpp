#include "backends/all_backends.hpp"

#include "backends/builtin/simulator_kernel.hpp"
#include "backends/gpu/device.hpp"
#include "backends/libtorch/libtorch.hpp"
#include "backends/loaders.hpp"
#include "backends/python/reference_kernel.hpp"

namespace assay {
namespace {

constexpr std::string_view kLibTorchFaults =
#include "libtorch_faults.inc"
    ;

/// Without a GPU, the simulator runs the CUDA kernels instead.
std::vector<std::string> own_kernel_specs() {
  std::vector<std::string> specs{"reference", "cpu:all"};
  if (device::describe().runs_own_kernels) {
    specs.emplace_back("cuda");
  } else if (has_simulator()) {
    specs.emplace_back(kSimulatorSpec);
  }
  return specs;
}

}  // namespace

BackendSet all_backends() {
  BackendSet set;
  set.own_specs = own_kernel_specs;
  set.tuned_spec = "cpu";
  set.peers = {"libtorch"};
  set.declared_peers = {std::string(kCompiledSpec)};
  if (device::has_libtorch_kernel()) set.gpu_peers = {"libtorch:cuda"};
  set.measure_gpu_copy = device::measure_copy;
  set.measure_gpu_launch = device::measure_launch;

  set.add({"reference", "the naive kernels", load_reference_kernel});
  set.add({.syntax = "libtorch",
           .meaning = "LibTorch, or a declared op's reference, in the case's own dtype",
           .load = load_libtorch_kernel,
           .start_host = start_reference_hosts,
           .loading_flags = reference_kernel_flags,
           .known_failures = {"libtorch_faults.toml", kLibTorchFaults},
           .runs_references = true});
  set.add({.syntax = kCompiledSpec,
           .meaning = "PyTorch's formula, or a declared op's reference, under torch.compile",
           .load = load_compiled_kernel,
           .start_host = start_reference_hosts,
           .loading_flags = reference_kernel_flags,
           .runs_references = true});
  set.add({.syntax = "compiled:cuda",
           .meaning = "the same on the GPU, if the PyTorch of --python has CUDA",
           .load = load_compiled_kernel,
           .loading_flags = reference_kernel_flags,
           .runs_references = true});
  set.add({"libtorch:cuda", "LibTorch on the GPU, if it has CUDA", device::load_libtorch_kernel});
#ifdef ASSAY_HAS_ONEDNN
  set.add({"onednn", "oneDNN's softmax and reductions, a peer in benchmarks", load_onednn_kernel});
  set.peers.emplace_back("onednn");
#endif
  set.add({"cpu", "the tuned kernels on the best target", load_cpu_kernels});
  set.add(
      {"cpu:TARGET", "the tuned kernels on one target, or with 'all' on each", load_cpu_kernels});
  set.add({"cuda", "the CUDA kernels on the GPU", device::load_own_kernel});
  set.add({.syntax = kSimulatorSpec,
           .meaning = "the CUDA kernels, simulated on the CPU",
           .load = load_simulator_kernel,
           .describe_run = describe_simulation,
           .is_simulated = true});
  set.add({.syntax = "plugin:LIB.so",
           .meaning = "the kernels of a C plug-in; add :NAME for one of them",
           .load = load_plugin_kernels,
           .takes_path = true});
  set.add({.syntax = "torch:LIB.so:ns::op",
           .meaning = "an op that a library registers with LibTorch",
           .load = load_torch_kernel,
           .start_host = start_torch_host,
           .loading_flags = torch_kernel_flags,
           .takes_path = true});
  set.add({.syntax = "python:FILE.py:function",
           .meaning = "a function, in the interpreter of --python",
           .load = load_python_kernel,
           .start_host = start_python_host,
           .loading_flags = python_kernel_flags,
           .takes_path = true});
  return set;
}

}  // namespace assay
