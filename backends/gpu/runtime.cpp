#include "backends/gpu/runtime.hpp"

#include <fmt/format.h>

#include <array>

#include "backends/gpu/device.hpp"
#include "system/usage_error.hpp"
#include "system/worker.hpp"

namespace assay::device {
namespace {

FailureKind kind_of(cudaError_t status) {
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace: return FailureKind::Memory;
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure: return FailureKind::Crash;
    case cudaErrorLaunchTimeout: return FailureKind::Hang;
    default: return FailureKind::Error;
  }
}

/// Does not create a CUDA context.
cudaDeviceProp find_gpu() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties");
  return properties;
}

std::string toolkit_version() {
  return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

Description describe_in_worker() {
  using namespace std::chrono_literals;
  // Without a GPU the worker throws, and so exits without sending a message.
  Worker worker([](const Channel& channel) {
    const cudaDeviceProp gpu = find_gpu();
    channel.send(
        fmt::format("{:d}{} (sm_{}{})", runs_own_kernels(gpu), gpu.name, gpu.major, gpu.minor));
  });
  const WorkerEvent event = worker.receive(60s);
  const std::string reply = event.kind == WorkerEvent::Kind::Message ? event.text : "0";
  return {toolkit_version(), reply.substr(1), reply.front() == '1'};
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  throw FatalFault(kind_of(status), fmt::format("{} gave {}: {}", call, cudaGetErrorName(status),
                                                cudaGetErrorString(status)));
}

void wait_for_device() { check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

const Gpu& open_gpu() {
  static const Gpu gpu = [] {
    try {
      Gpu opened{find_gpu()};
      check(cudaSetDevice(0), "cudaSetDevice");
      check(cudaStreamCreate(&opened.stream), "cudaStreamCreate");
      return opened;
    } catch (const FatalFault& fault) {
      throw UsageError(fmt::format(
          "no GPU can be used: {}. It takes an NVIDIA GPU with free memory, and a driver for CUDA "
          "{} or later.",
          fault.what(), CUDART_VERSION / 1000));
    }
  }();
  return gpu;
}

void* stream() { return open_gpu().stream; }

const Description& describe() {
  static const Description description = describe_in_worker();
  return description;
}

}  // namespace assay::device
