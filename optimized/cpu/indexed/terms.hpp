#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>

#include "indexed/jobs.hpp"
#include "indexed/scratch_array.hpp"

// Scattering without atomics: terms are sorted by where they go, so that each destination has one
// owner. Every sort is stable, so the order of addition is that of the input on any thread count.
namespace assay::cpu {

/// The terms whose keys lie in [begin, end), and as much room again. A term has a `key`.
template <class Term>
struct TermRange {
  std::span<Term> terms;
  Term* spare;
  std::int64_t begin, end;
};

/// Copies the terms into `range.spare` by bucket, each bucket being 2^shift keys, on all threads.
/// Sets `starts` to where each bucket starts, and its last entry to where they end.
template <class Term>
void sort_into_buckets(const TermRange<Term>& range, int shift, std::span<std::int64_t> starts) {
  const std::int64_t count = std::ssize(range.terms);
  const std::int64_t buckets = std::ssize(starts) - 1;
  const int chunks = threads_for(2 * count * std::int64_t{sizeof(Term)});
  ScratchArray<std::int64_t> cursors(chunks * buckets);
  std::ranges::fill(cursors.span(), 0);

  // Calls `visit(term, the cursor of its chunk and bucket)`.
  const auto for_each_term = [&](const auto& visit) {
    parallel_for(chunks, chunks, [&](std::int64_t first, std::int64_t last) {
      const std::int64_t first_key = range.begin;
      const int bits = shift;
      for (std::int64_t chunk = first; chunk < last; ++chunk) {
        std::int64_t* own = &cursors[chunk * buckets];
        const std::int64_t begin = count * chunk / chunks;
        for (const Term& term : range.terms.subspan(begin, count * (chunk + 1) / chunks - begin)) {
          visit(term, own[(term.key - first_key) >> bits]);
        }
      }
    });
  };

  for_each_term([](const Term&, std::int64_t& cursor) { ++cursor; });
  std::int64_t total = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    starts[bucket] = total;
    for (std::int64_t i = bucket; i < chunks * buckets; i += buckets) {
      total += std::exchange(cursors[i], total);
    }
  }
  starts[buckets] = total;
  for_each_term([to = range.spare, last = count - 1](const Term& term, std::int64_t& cursor) {
    // There are more buckets than the hardware prefetcher follows streams.
    constexpr std::int64_t kTermsAhead = 8;
    __builtin_prefetch(to + std::min(cursor + kTermsAhead, last));
    to[cursor++] = term;
  });
}

/// One pass of a sort fills at most 2^10 buckets: their cursors and current lines then stay in the
/// L2 cache.
inline constexpr int kBucketBits = 10;

struct WindowConfig {
  int window_bits;  ///< A window with terms spans at most 2^window_bits keys.
  std::int64_t bytes_per_key, bytes_per_term;
};

/// Covers `range` with calls of `visit(window)` on all threads. A window without terms may be of
/// any size, so neither time nor memory is spent on the gaps in a huge table.
template <class Term, class Visit>
void for_each_window(const TermRange<Term>& range, const WindowConfig& config, const Visit& visit) {
  const std::int64_t keys = range.end - range.begin;
  if (range.terms.empty() || keys <= std::int64_t{1} << config.window_bits) return visit(range);

  const int key_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(keys - 1)));
  const int shift = std::max(config.window_bits, key_bits - kBucketBits);
  const std::int64_t buckets = ((keys - 1) >> shift) + 1;
  ScratchArray<std::int64_t> starts(buckets + 1);
  sort_into_buckets(range, shift, starts.span());

  const auto keys_before = [&](std::int64_t bucket) { return std::min(bucket << shift, keys); };
  const auto bytes_before = [&](std::int64_t bucket) {
    return keys_before(bucket) * config.bytes_per_key + starts[bucket] * config.bytes_per_term;
  };
  share_jobs(buckets, bytes_before, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t b = first; b < last; ++b) {
      for_each_window<Term>({{range.spare + starts[b], range.spare + starts[b + 1]},
                             range.terms.data() + starts[b],
                             range.begin + keys_before(b),
                             range.begin + keys_before(b + 1)},
                            config, visit);
    }
  });
}

}  // namespace assay::cpu
