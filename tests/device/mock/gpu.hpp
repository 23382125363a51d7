#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <string_view>

// A pretend GPU, as strict as a real one where host code can go wrong: its memory faults on the
// host, its work waits until someone waits for it, a fault is sticky, and it is lost in a fork.
// Its clock and the host's advance by fixed costs, so tests may assert on its times.
namespace assay::mock {

inline constexpr int kL2Bytes = 1 << 16;

/// Whether the variable ASSAY_MOCK holds this word.
bool has_setting(std::string_view word);

/// What every call of the API starts with. ASSAY_MOCK can name a `call` that is to fail.
cudaError_t enter(std::string_view call);

/// Address space that faults on the device too, until part of it is mapped.
std::byte* reserve(std::size_t bytes, std::size_t alignment);
void map(std::byte* start, std::size_t bytes);
/// False unless a mapping starts there.
bool unmap(void* start);
bool is_mapped(const void* start, std::size_t bytes);
std::size_t mapped_bytes();

/// The device starts `work` no earlier than the host has queued it.
void enqueue(std::function<void()> work);
/// Does the queued work, and returns the sticky error, if there is one.
cudaError_t finish();
/// Finishes, and then runs `work` with device memory open to it. What it throws passes through.
void run_now(const std::function<void()>& work);

/// Queues a kernel. It takes `microseconds`, or a tenth of that if the last one is still in L2, and
/// longer if it must first write dirty lines back. If the launch queue is full, this waits.
void launch(std::function<void()> kernel, double microseconds);

/// Queues work that blocks the stream until `is_released`. If the host waits for the device before
/// that, it really sleeps for `limit`, and then calls `expire`.
void hold(std::function<bool()> is_released, std::chrono::nanoseconds limit,
          std::function<void()> expire);
/// Whether the last hold is not yet released.
bool is_held();

/// What the L2 cache holds.
enum class Cache { OfLastKernel, Dirty, Clean };

struct Timeline {
  double microseconds = 0;
  double host_microseconds = 0;
  Cache l2 = Cache::OfLastKernel;
};
Timeline& timeline();

}  // namespace assay::mock
