#include "indexed/terms.hpp"

#include <utility>

namespace assay::cpu {

void sort_into_buckets(const TermRange& range, int shift, std::span<std::int64_t> starts) {
  const std::int64_t count = std::ssize(range.terms);
  const std::int64_t buckets = std::ssize(starts) - 1;
  const int chunks = threads_for(2 * count * std::int64_t{sizeof(Term)});
  Scratch<std::int64_t> cursors(chunks * buckets);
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
  for_each_term(
      [to = range.spare](const Term& term, std::int64_t& cursor) { to[cursor++] = term; });
}

}  // namespace assay::cpu
