#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ranges>

#include "base/parallel.hpp"
#include "indexed/scratch_array.hpp"

namespace assay::cpu {

/// Threads take chunks as they become free. With this many for each thread, a slow core or an
/// expensive chunk delays the others only briefly.
inline constexpr std::int64_t kChunksPerThread = 8;

/// Finding a chunk and waiting for its first rows takes about 0.4 us, 5% of the time for this much.
inline constexpr std::int64_t kSmallChunkBytes = 256 << 10;

/// Covers jobs [0, count) with calls of `body(begin, end)`, shared among threads by cost and not by
/// number. `bytes_before(i)` is what the jobs before i move, for i up to `count`.
///
/// A job that is too much for one thread, and moves more than `indivisible_bytes`, is held back and
/// then run alone from the calling thread, where its body can use all threads itself.
template <class Cost, class Body>
void share_jobs(std::int64_t count, const Cost& bytes_before, const Body& body,
                std::int64_t indivisible_bytes = 0) {
  const std::int64_t total = bytes_before(count);
  const int threads = threads_for(total);
  if (threads == 1 || count == 1) return body(0, count);

  const std::int64_t chunks =
      threads * std::clamp<std::int64_t>(total / threads / kSmallChunkBytes, 2, kChunksPerThread);
  const std::int64_t chunk_bytes = total / chunks;
  const auto start_of = [&](std::int64_t chunk) {
    if (chunk == chunks) return count;
    const auto jobs = std::views::iota(std::int64_t{0}, count);
    const auto is_before = [&](std::int64_t job) {
      return bytes_before(job) < chunk * chunk_bytes;
    };
    return static_cast<std::int64_t>(std::ranges::partition_point(jobs, is_before) - jobs.begin());
  };
  const auto needs_all_threads = [&](std::int64_t job) {
    const std::int64_t bytes = bytes_before(job + 1) - bytes_before(job);
    return bytes > std::max(total / threads / 2, indivisible_bytes) && threads_for(bytes) > 1;
  };

  // A job that needs all threads is larger than a chunk, so it is the last of the jobs that start
  // in its chunk.
  ScratchArray<std::int64_t> deferred(chunks);
  std::ranges::fill(deferred.span(), -1);
  std::atomic<std::int64_t> next = 0;
  parallel_for(threads, threads, [&](std::int64_t, std::int64_t) {
    for (std::int64_t chunk = next++; chunk < chunks; chunk = next++) {
      const std::int64_t begin = start_of(chunk);
      std::int64_t end = start_of(chunk + 1);
      if (begin < end && needs_all_threads(end - 1)) deferred[chunk] = --end;
      if (begin < end) body(begin, end);
    }
  });
  for (const std::int64_t job : deferred.span()) {
    if (job >= 0) body(job, job + 1);
  }
}

}  // namespace assay::cpu
