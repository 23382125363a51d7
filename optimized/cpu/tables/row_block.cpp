#include "tables/row_block.hpp"

#include <algorithm>
#include <vector>

#include "base/off_stack.hpp"
#include "base/parallel.hpp"
#include "indexed/compensated_sum.hpp"
#include "indexed/scratch_array.hpp"

namespace assay::cpu {

void RowBlock::look_ahead(const RowBlock* next) {
  if (entries() == 0) return;
  std::uintptr_t* const end = rows.data() + entries();
  const std::int64_t known = next == nullptr ? 0 : std::min(next->entries(), kLookahead);
  if (known > 0) std::copy_n(next->rows.data(), known, end);
  // A prefetch of an address that is not mapped would walk the page tables each time.
  std::fill(end + known, end + kLookahead, end[known - 1]);
}

void pool_many_rows(const RowFormat& format, std::int64_t entries, const ListRows& list,
                    const OutputMatrix& out, bool mean) {
  const std::int64_t parts = divide_up(entries, kBlockEntries), columns = format.columns;
  const int threads = threads_for(entries * std::max(format.bytes, kLineBytes));
  // Parts are taken a round at a time, so that scratch does not grow with the bag.
  const std::int64_t round = std::min<std::int64_t>(parts, threads == 1 ? 1 : 8 * threads);
  ScratchArray<double> scratch(round * columns);
  const OutputMatrix partials{scratch.data(), wide_dtype(format.dtype), round, columns, columns, 1};
  std::vector<CompensatedSum> sums(columns);
  for (std::int64_t first = 0; first < parts; first += round) {
    const std::int64_t count = std::min(round, parts - first);
    parallel_for(count, threads, [&](std::int64_t from, std::int64_t to) {
      const OffStack<RowBlock> block;
      for (std::int64_t part = from; part < to; ++part) {
        const std::int64_t begin = (first + part) * kBlockEntries;
        const std::array starts{begin, std::min(begin + kBlockEntries, entries)};
        list(starts[0], starts[1], *block);
        block->starts = starts.data();
        block->bags = 1;
        block->look_ahead();
        if (columns > 0) pool_rows(format, *block, partials.row_range(part, part + 1), {});
      }
    });
    for (std::int64_t part = 0; part < count; ++part) {
      for (std::int64_t c = 0; c < columns; ++c)
        sums[c].add(load_real(partials.dtype, partials.at(part, c)));
    }
  }
  for (std::int64_t c = 0; c < columns; ++c)
    store_real(out.dtype, out.at(0, c), sums[c].value() / static_cast<double>(mean ? entries : 1));
}

}  // namespace assay::cpu
