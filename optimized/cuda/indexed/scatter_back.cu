#include "indexed/scatter.cuh"
#include "indexed/selection.cuh"
#include "indexed/table_jobs.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

struct KeyedTable {
  Lookups lookups;
  std::int64_t first_position;
  std::int64_t count;
  std::int64_t first_key;
  std::int64_t padding_key;
  Entry* entries;
};

struct ListSelectedRows : TableKernel<KeyedTable> {
  ASSAY_DEVICE void operator()() const {
    jobs.for_each([](const KeyedTable& table, std::int64_t job) {
      const std::int64_t i = job * kBlock + thread_number();
      const std::int64_t row = table.lookups.row(table.first_position + i, i < table.count);
      // A table of no columns has only the padding key.
      const std::int64_t key = table.first_key + smaller(row, table.padding_key - table.first_key);
      store_if(i < table.count, table.entries + i,
               {row == Lookups::kNoRow ? table.padding_key : key, i});
    });
  }
};

}  // namespace

void scatter_back(Queue& queue, const std::vector<Selection>& selections) {
  std::int64_t total = 0;
  for (const Selection& selection : selections) total += selection.count;
  auto* const entries = allocate<Entry>(queue, total);

  std::vector<ScatterTable> tables;
  std::vector<KeyedTable> keyed;
  std::int64_t first_key = 0;
  std::int64_t first_entry = 0;
  for (const Selection& selection : selections) {
    const std::int64_t rows = selection.columns == 0 ? 0 : selection.lookups.rows;
    tables.push_back({selection.dtype, selection.gathered, selection.table, rows, selection.columns,
                      selection.count, first_key, first_entry});
    keyed.push_back({selection.lookups, selection.first_position, selection.count, first_key,
                     first_key + rows, entries + first_entry});
    first_key += rows + 1;
    first_entry += selection.count;
  }
  const TableJobs<KeyedTable> jobs(
      queue, keyed, [](const KeyedTable& table) { return divide_up(table.count, kBlock); });
  launch_jobs(queue, ListSelectedRows{{{}, jobs}}, jobs.size());
  scatter(queue, tables, {entries});
}

}  // namespace assay::cuda::ASSAY_BACKEND
