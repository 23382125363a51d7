#pragma once

#include <cstdint>

#include "assay/multiples.hpp"

namespace assay::cpu {

/// The number of threads worth using for work that moves `bytes` (or takes as long as that would).
/// It is between 1 and the caller's OpenMP thread count.
int threads_for(std::int64_t bytes);

using RangeFunction = void (*)(const void* context, std::int64_t begin, std::int64_t end);
void run_in_threads(std::int64_t tasks, int threads, RangeFunction function, const void* context);

/// Calls `body(begin, end)` on even, disjoint, non-empty ranges that cover [0, tasks), at most one
/// to a thread. The ranges depend on the thread count, so no result may depend on them. If a body
/// throws, the exception is rethrown here once all have ended.
template <class Body>
void parallel_for(std::int64_t tasks, int threads, const Body& body) {
  run_in_threads(
      tasks, threads,
      [](const void* context, std::int64_t begin, std::int64_t end) {
        (*static_cast<const Body*>(context))(begin, end);
      },
      &body);
}

}  // namespace assay::cpu
