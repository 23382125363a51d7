#pragma once

#include "harness/kernel/backend_set.hpp"

// The functions behind each form of SPEC. all_backends.cpp lists the forms.
namespace assay {

inline constexpr std::string_view kSimulatorSpec = "cuda-sim";

Kernels load_reference_kernel(const LoadRequest& request);
Kernels load_cpu_kernels(const LoadRequest& request);
Kernels load_simulator_kernel(const LoadRequest& request);
Kernels load_onednn_kernel(const LoadRequest& request);
Kernels load_plugin_kernels(const LoadRequest& request);
Kernels load_torch_kernel(const LoadRequest& request);
Kernels load_python_kernel(const LoadRequest& request);

/// A torch op in the user's interpreter, since assay's own LibTorch has only the CPU.
Kernels load_torch_kernel_in_python(const std::string& path, const std::string& name,
                                    const LoadRequest& request);

std::shared_ptr<void> start_python_host(const LoadRequest& request);
std::shared_ptr<void> start_torch_host(const LoadRequest& request);
std::shared_ptr<void> start_library_host(const std::string& path, const KernelOptions& options);

/// The command-line flags that limit the cases of a torch op or a Python function.
std::string user_kernel_flags(const KernelOptions& options);
std::string python_kernel_flags(const KernelOptions& options);
std::string torch_kernel_flags(const KernelOptions& options);
std::string device_flag(const KernelOptions& options);

}  // namespace assay
