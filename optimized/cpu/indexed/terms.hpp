#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "indexed/jobs.hpp"
#include "indexed/scratch.hpp"

// Scattering without atomics: terms are sorted by where they go, so that each destination has one
// owner. Every sort is stable, so the order of addition is that of the input on any thread count.
namespace assay::cpu {

/// `scale` times something at `source`, to be added to the destination `key`.
struct Term {
  std::int64_t key;
  std::int64_t source;
  double scale;
};

/// The terms whose keys lie in [begin, end), and as much room again.
struct TermRange {
  std::span<Term> terms;
  Term* spare;
  std::int64_t begin, end;
};

/// Copies the terms into `range.spare` by bucket, each bucket being 2^shift keys, on all threads.
/// Sets `starts` to where each bucket starts, and its last entry to where they end.
void sort_into_buckets(const TermRange& range, int shift, std::span<std::int64_t> starts);

/// One pass of a sort fills at most 2^10 buckets: their cursors and current lines then stay in the
/// L2 cache.
inline constexpr int kBucketBits = 10;

struct WindowPlan {
  int window_bits;  ///< A window with terms spans at most 2^window_bits keys.
  std::int64_t bytes_per_key, bytes_per_term;
};

/// Covers `range` with calls of `visit(window)` on all threads. A window without terms may be of
/// any size, so neither time nor memory is spent on the gaps in a huge table.
template <class Visit>
void for_each_window(const TermRange& range, const WindowPlan& plan, const Visit& visit) {
  const std::int64_t keys = range.end - range.begin;
  if (range.terms.empty() || keys <= std::int64_t{1} << plan.window_bits) return visit(range);

  const int key_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(keys - 1)));
  const int shift = std::max(plan.window_bits, key_bits - kBucketBits);
  const std::int64_t buckets = ((keys - 1) >> shift) + 1;
  Scratch<std::int64_t> starts(buckets + 1);
  sort_into_buckets(range, shift, starts.span());

  const auto keys_before = [&](std::int64_t bucket) { return std::min(bucket << shift, keys); };
  const auto bytes_before = [&](std::int64_t bucket) {
    return keys_before(bucket) * plan.bytes_per_key + starts[bucket] * plan.bytes_per_term;
  };
  share_jobs(buckets, bytes_before, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t b = first; b < last; ++b) {
      for_each_window({{range.spare + starts[b], range.spare + starts[b + 1]},
                       range.terms.data() + starts[b],
                       range.begin + keys_before(b),
                       range.begin + keys_before(b + 1)},
                      plan, visit);
    }
  });
}

}  // namespace assay::cpu
