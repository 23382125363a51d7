// The calls of the CUDA runtime that assay makes, on the pretend GPU.

#include <cstring>
#include <optional>
#include <string_view>

#include "tests/device/mock/gpu.hpp"

using namespace assay::mock;

struct CUevent_st {
  std::optional<double> microseconds;
};

#define ENTER() \
  if (const cudaError_t status = enter(__func__); status != cudaSuccess) return status

namespace {

constexpr double kMemsetMicroseconds = 1000, kCopyMicroseconds = 20;

cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  if (is_mapped(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_mapped(from, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  const auto work = [=] { std::memcpy(to, from, bytes); };
  if (kind == cudaMemcpyDeviceToDevice) {
    launch(work, kCopyMicroseconds);
  } else {
    enqueue(work);
  }
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
    case cudaErrorNoDevice: return "cudaErrorNoDevice";
    case cudaErrorIllegalAddress: return "cudaErrorIllegalAddress";
    case cudaErrorLaunchFailure: return "cudaErrorLaunchFailure";
    case cudaErrorUnknown: return "cudaErrorUnknown";
    default: return "an error that no test expects";
  }
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "the mock says so"; }

cudaError_t cudaGetLastError() { return enter(__func__); }

cudaError_t cudaGetDeviceCount(int* count) {
  ENTER();
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int /*device*/) {
  ENTER();
  *prop = {};
  std::string_view("Mock GPU").copy(prop->name, sizeof prop->name);
  prop->major = has_setting("old-gpu") ? 7 : 9;
  prop->l2CacheSize = kL2Bytes;
  prop->multiProcessorCount = 1;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int /*device*/) { return enter(__func__); }

cudaError_t cudaStreamCreate(cudaStream_t* pStream) {
  ENTER();
  static int only_stream;
  *pStream = reinterpret_cast<cudaStream_t>(&only_stream);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  ENTER();
  return finish();
}

cudaError_t cudaMalloc(void** devPtr, std::size_t size) {
  ENTER();
  if (has_setting("little-memory") && size > (1 << 20)) return cudaErrorMemoryAllocation;
  if (has_setting("64-megabytes") && mapped_bytes() + size > (64 << 20))
    return cudaErrorMemoryAllocation;
  std::byte* const start = reserve(size, 256);
  map(start, size);
  enqueue([=] { std::memset(start, 0xCD, std::min<std::size_t>(size, 4096)); });
  *devPtr = start;
  return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) {
  finish();
  return unmap(devPtr) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaHostAlloc(void** pHost, std::size_t size, unsigned /*flags*/) {
  ENTER();
  *pHost = std::memset(new std::byte[size], 0xCD, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, std::size_t count, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  ENTER();
  return copy(dst, src, count, kind);
}

cudaError_t cudaMemcpy(void* dst, const void* src, std::size_t count, cudaMemcpyKind kind) {
  ENTER();
  const cudaError_t status = copy(dst, src, count, kind);
  return status == cudaSuccess ? finish() : status;
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, std::size_t count, cudaStream_t /*stream*/) {
  ENTER();
  if (!is_mapped(devPtr, count)) return cudaErrorInvalidValue;
  enqueue([=] {
    std::memset(devPtr, value, count);
    timeline().microseconds += kMemsetMicroseconds;
    if (count >= kL2Bytes) timeline().l2 = Cache::Dirty;
  });
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  ENTER();
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  enqueue([event] { delete event; });
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/) {
  ENTER();
  enqueue([event] { event->microseconds = timeline().microseconds; });
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  ENTER();
  if (!start->microseconds || !end->microseconds) return cudaErrorNotReady;
  *ms = static_cast<float>((*end->microseconds - *start->microseconds) / 1000);
  return cudaSuccess;
}
