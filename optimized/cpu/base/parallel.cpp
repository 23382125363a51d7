#include "base/parallel.hpp"

#include <hwy/cache_control.h>
#include <omp.h>

#include <algorithm>
#include <exception>

namespace assay::cpu {
namespace {

/// Starting and joining spinning OpenMP threads takes about 2 us. A core moves this many bytes in
/// that time.
constexpr std::int64_t kBytesPerThread = 96 << 10;

}  // namespace

int threads_for(std::int64_t bytes) {
  if (bytes < 2 * kBytesPerThread || omp_in_parallel() != 0) return 1;
  return static_cast<int>(std::min<std::int64_t>(bytes / kBytesPerThread, omp_get_max_threads()));
}

void run_in_threads(std::int64_t tasks, int threads, RangeFunction function, const void* context) {
  if (tasks <= 0) return;
  const std::int64_t wanted = std::min<std::int64_t>(tasks, threads);
  if (wanted <= 1) return function(context, 0, tasks);
  hwy::FlushStream();

  std::exception_ptr failure;
  // Always start all threads: libgomp ends the threads that a smaller region leaves out, and the
  // next region, ours or LibTorch's, would pay to start them again.
#pragma omp parallel
  {
    const std::int64_t workers = std::min<std::int64_t>(wanted, omp_get_num_threads());
    const std::int64_t worker = omp_get_thread_num();
    const auto start_of = [&](std::int64_t w) {
      return tasks / workers * w + std::min(w, tasks % workers);
    };
    try {
      if (worker < workers) function(context, start_of(worker), start_of(worker + 1));
    } catch (...) {
#pragma omp critical(assay_failure)
      failure = std::current_exception();
    }
    hwy::FlushStream();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace assay::cpu
