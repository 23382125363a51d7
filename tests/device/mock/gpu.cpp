#include "tests/device/mock/gpu.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace assay::mock {
namespace {

constexpr double kWriteBackMicroseconds = 15;
constexpr int kLaunchQueueLength = 1024;

struct Hold {
  std::function<bool()> is_released;
  std::optional<double> released_at;  ///< On the host's clock.
};

struct State {
  pid_t owner = getpid();
  cudaError_t sticky = cudaSuccess;
  std::map<std::byte*, std::size_t> mappings;
  std::vector<std::function<void()>> queue;
  int queued_launches = 0;
  std::shared_ptr<Hold> unreleased;
};

/// Never destroyed, since blocks in statics are freed at exit.
State& state() {
  static State& only = *new State;
  return only;
}

class OpenMemory {
 public:
  OpenMemory() { protect(PROT_READ | PROT_WRITE); }
  OpenMemory(const OpenMemory&) = delete;
  OpenMemory& operator=(const OpenMemory&) = delete;
  ~OpenMemory() { protect(PROT_NONE); }

 private:
  static void protect(int access) {
    for (const auto& [start, bytes] : state().mappings) mprotect(start, bytes, access);
  }
};

/// The host releases a hold by a plain store, which the mock sees at its next call.
void look_for_release() {
  if (!state().unreleased || !state().unreleased->is_released()) return;
  std::exchange(state().unreleased, nullptr)->released_at = timeline().host_microseconds;
}

void wait_until(double& clock, double microseconds) { clock = std::max(clock, microseconds); }

sigjmp_buf escape;

/// The signal that ended `work`, or 0.
int run_catching_faults(const std::function<void()>& work) {
  constexpr std::array kSignals{SIGSEGV, SIGILL, SIGTRAP};
  std::array<struct sigaction, kSignals.size()> previous{};
  struct sigaction action{};
  action.sa_handler = [](int signal) { siglongjmp(escape, signal); };
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous[i]);
  const int signal = sigsetjmp(escape, 1);
  if (signal == 0) work();
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous[i], nullptr);
  return signal;
}

}  // namespace

bool has_setting(std::string_view word) {
  const char* const settings = std::getenv("ASSAY_MOCK");
  return settings != nullptr &&
         (" " + std::string(settings) + " ").find(" " + std::string(word) + " ") !=
             std::string::npos;
}

cudaError_t enter(std::string_view call) {
  if (has_setting("no-gpu")) return cudaErrorNoDevice;
  if (state().owner != getpid()) return cudaErrorInitializationError;
  return has_setting(call) ? cudaErrorUnknown : state().sticky;
}

std::byte* reserve(std::size_t bytes, std::size_t alignment) {
  auto* const start = static_cast<std::byte*>(mmap(
      nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  return start + (alignment - reinterpret_cast<std::uintptr_t>(start) % alignment) % alignment;
}

void map(std::byte* start, std::size_t bytes) {
  // With small pages, opening and closing gigabytes would take most of a benchmark's time.
  if (bytes > (64 << 20)) madvise(start, bytes, MADV_HUGEPAGE);
  state().mappings[start] = bytes;
}

bool unmap(void* start) {
  const auto mapping = state().mappings.extract(static_cast<std::byte*>(start));
  return mapping && madvise(start, mapping.mapped(), MADV_DONTNEED) == 0;
}

bool is_mapped(const void* start, std::size_t bytes) {
  auto* const first = static_cast<std::byte*>(const_cast<void*>(start));
  auto mapping = state().mappings.upper_bound(first);
  if (mapping == state().mappings.begin()) return false;
  --mapping;
  return first + bytes <= mapping->first + mapping->second;
}

std::size_t mapped_bytes() {
  std::size_t total = 0;
  for (const auto& [start, bytes] : state().mappings) total += bytes;
  return total;
}

void enqueue(std::function<void()> work) {
  look_for_release();
  state().queue.emplace_back([work = std::move(work), queued_at = timeline().host_microseconds] {
    wait_until(timeline().microseconds, queued_at);
    work();
  });
}

cudaError_t finish() {
  look_for_release();
  state().queued_launches = 0;
  const std::vector<std::function<void()>> queue = std::exchange(state().queue, {});
  if (queue.empty() || state().sticky != cudaSuccess) return state().sticky;
  const OpenMemory open;
  const int signal = run_catching_faults([&] {
    for (const auto& work : queue) work();
  });
  wait_until(timeline().host_microseconds, timeline().microseconds);
  if (signal != 0) {
    state().sticky = signal == SIGSEGV ? cudaErrorIllegalAddress : cudaErrorLaunchFailure;
  }
  return state().sticky;
}

void run_now(const std::function<void()>& work) {
  if (finish() != cudaSuccess) return;
  const OpenMemory open;
  work();
}

void launch(std::function<void()> kernel, double microseconds) {
  look_for_release();
  if (state().queued_launches == kLaunchQueueLength) finish();
  ++state().queued_launches;
  timeline().host_microseconds += has_setting("slow-host") ? 2000 : 5;
  // As when the driver compiles PTX.
  static const unsigned first_launch = has_setting("slow-load") ? sleep(2) : 0;
  static_cast<void>(first_launch);
  if (has_setting("endless-kernel")) enqueue(pause);
  enqueue([kernel = std::move(kernel), microseconds] {
    const Cache l2 = std::exchange(timeline().l2, Cache::OfLastKernel);
    timeline().microseconds += l2 == Cache::OfLastKernel ? microseconds / 10 : microseconds;
    if (l2 == Cache::Dirty) timeline().microseconds += kWriteBackMicroseconds;
    kernel();
  });
}

void hold(std::function<bool()> is_released, std::chrono::nanoseconds limit,
          std::function<void()> expire) {
  const auto held = std::make_shared<Hold>(std::move(is_released));
  enqueue([held, limit, expire = std::move(expire)] {
    if (held->released_at) return wait_until(timeline().microseconds, *held->released_at);
    std::this_thread::sleep_for(limit);
    timeline().microseconds += std::chrono::duration<double, std::micro>(limit).count();
    state().unreleased = nullptr;
    expire();
  });
  state().unreleased = held;
  // The launches in front of it would leave the queue by themselves.
  state().queued_launches = 0;
}

bool is_held() {
  look_for_release();
  return state().unreleased != nullptr;
}

Timeline& timeline() {
  static Timeline only;
  return only;
}

}  // namespace assay::mock
