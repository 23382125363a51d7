#pragma once

#include <string_view>

#include "harness/kernels/kernel.hpp"

// One loader for each form of SPEC, given what follows its first colon. registry.cpp lists them.
namespace assay {

inline constexpr std::string_view kSimulatorSpec = "cuda-sim";

Kernels load_reference_kernel(std::string_view, const KernelOptions&);
Kernels load_cpu_kernels(std::string_view target, const KernelOptions&);
Kernels load_simulator_kernel(std::string_view, const KernelOptions& options);
Kernels load_onednn_kernel(std::string_view, const KernelOptions&);
Kernels load_plugin_kernels(std::string_view path_and_name, const KernelOptions&);
Kernels load_torch_kernel(std::string_view path_and_name, const KernelOptions& options);
Kernels load_python_kernel(std::string_view path_and_function, const KernelOptions& options);

std::shared_ptr<void> start_python_host(std::string_view path_and_function,
                                        const KernelOptions& options);

}  // namespace assay
