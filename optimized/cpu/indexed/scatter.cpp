
#include "indexed/scatter.hpp"

#include "base/storage.hpp"
#include "indexed/compensated_sum.hpp"
#include "indexed/lists.hpp"
#include "indexed/pool.hpp"
#include "indexed/terms.hpp"

namespace assay::cpu {
namespace {

/// A window of elements is still in the L1 or L2 cache when its sums follow its zeros.
constexpr int kElementWindowBits = 13;

/// Keeps the sort buffer below the size at which malloc maps fresh pages.
constexpr std::int64_t kMostBufferedTerms = 4096;

/// Sets the window's elements, of which the first is `out[first]`.
void sum_elements(const TermRange<ElementTerm> window, const OutputList out, std::int64_t first) {
  const std::int64_t keys = window.end - window.begin;
  // Only the sums that have terms are ever touched.
  ScratchArray<CompensatedSum> scratch(keys);
  CompensatedSum* const sums = scratch.data();
  for (const ElementTerm& term : window.terms) sums[term.key - window.begin] = {};
  for (const ElementTerm& term : window.terms) sums[term.key - window.begin].add(term.value);
  fill_zeros(out, first, first + keys);
  visit_float(out.dtype, [&]<class T>(T) {
    for (const ElementTerm& term : window.terms) {
      const std::int64_t i = term.key - window.begin;
      static_cast<T*>(out.data)[out.offset(first + i)] =
          narrow<T>(static_cast<Real<T>>(sums[i].value()));
    }
  });
}

/// Bags whose entries are the sources and scales of `terms`. The caller says where bags start.
BagList bags_over(std::span<const Term> terms, std::int64_t source_rows, bool scaled) {
  constexpr std::int64_t kStride = sizeof(Term) / sizeof(std::int64_t);
  return {.indices = {&terms.front().source, DType::I64, kStride},
          .table_rows = source_rows,
          .entries = std::ssize(terms),
          .scales = scaled ? std::optional(List{&terms.front().scale, DType::F64, kStride})
                           : std::nullopt};
}

/// For rows up to this size, summing them as bags spends most of its time on mispredicted loop
/// branches. The running sums of one window of such rows fit in the L2 cache.
constexpr std::int64_t kLongestRunningRowBytes = 384;

/// Adds each term straight into wide sums, which needs no order within the window and gives the
/// same bits as bags would. It does nothing and gives false if the work is worth more threads, or
/// if a row has more terms than one chain, which would cost accuracy.
bool try_running_sums(const Matrix& from, const TermRange<Term>& window, const OutputMatrix& rows,
                      bool streaming) {
  if (threads_for(std::ssize(window.terms) * from.row_cost()) > 1) return false;
  std::array<std::uint8_t, 1 << kBucketBits> counts{};
  for (const Term& term : window.terms) {
    if (++counts[term.key - window.begin] > kChainLength) return false;
  }
  write_running_sums(rows, streaming,
                     [&](void* sums) { add_rows(from, window.terms, window.begin, sums); });
  return true;
}

}  // namespace

void scatter_rows(const Matrix& from, std::span<Term> terms, Term* spare, bool scaled,
                  const OutputMatrix& to, const SumOptions& options) {
  if (to.columns == 0) return;
  const std::int64_t sum_bytes = to.columns * size_of(wide_dtype(to.dtype));
  const bool prefers_running_sums = sum_bytes <= kLongestRunningRowBytes && !options.mean &&
                                    from.has_dense_rows() && list_of(to).is_dense();
  const WindowConfig config{kBucketBits, to.row_bytes(), from.row_cost()};
  for_each_window<Term>({terms, spare, 0, to.rows}, config, [&](TermRange<Term> window) {
    const OutputMatrix rows = to.row_range(window.begin, window.end);
    if (window.terms.empty())
      return fill_zeros(list_of(rows), 0, rows.rows * rows.columns, options.streaming);
    if (prefers_running_sums && try_running_sums(from, window, rows, options.streaming)) return;

    // One small buffer stays in the cache from window to window, unlike each window's own spare
    // room.
    const std::int64_t count = std::ssize(window.terms);
    ScratchArray<Term> warm(count <= kMostBufferedTerms ? count : 0);
    if (count <= kMostBufferedTerms) window.spare = warm.data();
    std::array<std::int64_t, (1 << kBucketBits) + 1> starts;
    sort_into_buckets(window, 0, std::span(starts).first(rows.rows + 1));
    BagList bags = bags_over({window.spare, window.terms.size()}, from.rows, scaled);
    bags.count = rows.rows;
    bags.offsets = List{starts.data(), DType::I64};
    pool({.table = from, .bags = bags, .out = rows, .sum = options});
  });
}

void scatter_elements(std::span<ElementTerm> terms, ElementTerm* spare, const OutputMatrix& to,
                      bool streaming) {
  const OutputList out = list_of(to);
  const std::int64_t size = size_of(to.dtype);
  const WindowConfig config{kElementWindowBits, size, kLineBytes};
  for_each_window<ElementTerm>({terms, spare, 0, to.rows * to.columns}, config,
                               [&](const auto& window) {
                                 if (window.terms.empty())
                                   return fill_zeros(out, window.begin, window.end, streaming);
                                 if (!streaming || !out.is_dense())
                                   return sum_elements(window, out, window.begin);
                                 const std::int64_t bytes = (window.end - window.begin) * size;
                                 ScratchArray<Line> buffer(divide_up(bytes, kLineBytes));
                                 sum_elements(window, {buffer.data(), out.dtype}, 0);
                                 stream_copy(buffer.data(), out.at(window.begin), bytes);
                               });
}

}  // namespace assay::cpu
