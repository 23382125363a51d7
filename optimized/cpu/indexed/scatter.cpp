#include "indexed/scatter.hpp"

#include "indexed/compensated_sum.hpp"
#include "indexed/lists.hpp"
#include "indexed/pool.hpp"

namespace assay::cpu {
namespace {

/// A window of elements is still in the L1 or L2 cache when its sums follow its zeros.
constexpr int kElementWindowBits = 13;

}  // namespace

BagList bags_over(std::span<const Term> terms, std::int64_t source_rows) {
  constexpr std::int64_t kStride = sizeof(Term) / sizeof(std::int64_t);
  return {.indices = {&terms.front().source, DType::I64, kStride},
          .table_rows = source_rows,
          .entries = std::ssize(terms),
          .scales = List{&terms.front().scale, DType::F64, kStride}};
}

void scatter_rows(const Matrix& from, std::span<Term> terms, Term* spare, const OutputMatrix& to,
                  const SumOptions& options) {
  if (to.columns == 0) return;
  const WindowPlan plan{kBucketBits, to.row_bytes(), std::max(to.row_bytes(), kLineBytes)};
  for_each_window({terms, spare, 0, to.rows}, plan, [&](const TermRange& window) {
    const OutputMatrix rows = to.row_range(window.begin, window.end);
    if (window.terms.empty()) return fill_zeros(list_of(rows), 0, rows.rows * rows.columns);

    std::array<std::int64_t, (1 << kBucketBits) + 1> starts;
    sort_into_buckets(window, 0, std::span(starts).first(rows.rows + 1));
    BagList bags = bags_over({window.spare, window.terms.size()}, from.rows);
    bags.count = rows.rows;
    bags.offsets = List{starts.data(), DType::I64};
    pool({.table = from, .bags = bags, .out = rows, .sum = options});
  });
}

void scatter_elements(std::span<Term> terms, Term* spare, const OutputMatrix& to) {
  const OutputList out = list_of(to);
  const WindowPlan plan{kElementWindowBits, size_of(to.dtype), kLineBytes};
  for_each_window({terms, spare, 0, to.rows * to.columns}, plan, [&](const TermRange& window) {
    fill_zeros(out, window.begin, window.end);
    if (window.terms.empty()) return;

    Scratch<CompensatedSum> sums(window.end - window.begin);
    const auto sum_of = [&](const Term& term) -> CompensatedSum& {
      return sums[term.key - window.begin];
    };
    for (const Term& term : window.terms) sum_of(term) = {};
    for (const Term& term : window.terms) sum_of(term).add(term.scale);
    for (const Term& term : window.terms) {
      store_real(out.dtype, out.at(term.key), sum_of(term).value());
    }
  });
}

}  // namespace assay::cpu
