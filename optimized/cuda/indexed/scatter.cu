#include "indexed/scatter.cuh"

#include "indexed/entry_sums.cuh"
#include "indexed/table_jobs.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

struct PlacedTable : ScatterTable {
  /// Where most rows are empty or short, a team takes several, and so waits for their starts once.
  constexpr int rows_per_team() const { return entries < 2 * rows ? 4 : 1; }
  constexpr std::int64_t chunks() const { return rows == 0 ? 0 : entries / kChunk; }
  constexpr std::int64_t units(bool of_chunks) const {
    return of_chunks ? chunks() : divide_up(rows, rows_per_team());
  }

  RowLayout layout;
  std::int64_t first_partial;
};

template <class Format>
struct AddUpRows : TableKernel<PlacedTable> {
  using Partial = typename EntrySums<Format>::Partial;

  ASSAY_DEVICE void operator()() const {
    jobs.for_each([&](const PlacedTable& table, std::int64_t job) {
      const std::int64_t own = (job * kBlock + thread_number()) >> table.layout.lane_bits;
      const std::int64_t unit = table.layout.tiles == 1 ? own : own / table.layout.tiles;
      add_up_unit(table, unit, own - unit * table.layout.tiles);
    });
  }

  ASSAY_DEVICE void add_up_unit(const PlacedTable& table, std::int64_t unit,
                                std::int64_t tile) const {
    const RowTeam team(table.layout.lane_bits);
    const bool exists = unit < table.units(of_chunks);
    const Entry* const entries = sources.entries + table.first_entry;
    std::int64_t first_row = unit * table.rows_per_team();
    int rows =
        exists
            ? static_cast<int>(smaller<std::int64_t>(table.rows_per_team(), table.rows - first_row))
            : 0;
    // Lane r learns where the entries of row r start, and the lane after the last where they end.
    std::int64_t start = 0;
    if (of_chunks) {
      const std::int64_t key = key_of_chunk(entries + unit * kChunk, exists, table.padding_key());
      first_row = key - table.first_key;
      rows = key != table.padding_key() ? 1 : 0;
      start = (unit + team.lane) * kChunk;
    } else {
      load_if(exists && team.lane <= rows, starts + table.first_key + first_row + team.lane, start);
      start -= table.first_entry;
    }
    const EntrySums<Format> sums{entries, sources.terms,
                                 partials + table.first_partial + team.pack(tile),
                                 table.layout.packs(), of_chunks};
    ASSAY_NO_UNROLL
    for (int r = 0; any_lane(r < rows); ++r) {
      Range range{team.from(r, start), team.from(r + 1, start)};
      if (r >= rows) range = {};
      char* const out = in_global_memory(table.out).row(first_row + r);
      auto span = team.span<Format>(table.layout, tile, out);
      const auto sum =
          sums.add_up(team, range, in_global_memory(table.grad), span, table.layout.cut.access);
      if (of_chunks) return;
      if (r >= rows) span.held = 0;
      sum.template divided_by<Format>(sources.divides_by_count ? range.end - range.begin : 1)
          .template store<HalfAccess::Supported>(out, table.out.stride, span,
                                                 table.layout.cut.access);
    }
  }

  ScatterSources sources;
  const std::int64_t* starts;
  Partial* partials;
  bool of_chunks;
};

template <class Format>
void add_up_tables(Queue& queue, const std::vector<PlacedTable>& tables, std::int64_t partial_count,
                   const ScatterSources& sources, const std::int64_t* starts) {
  auto* const partials = allocate<typename AddUpRows<Format>::Partial>(queue, partial_count);
  for (const bool of_chunks : {true, false}) {
    const TableJobs<PlacedTable> jobs(queue, tables, [&](const PlacedTable& table) {
      return divide_up(table.units(of_chunks) * table.layout.packs(), kBlock);
    });
    launch_jobs(queue, AddUpRows<Format>{{{}, jobs}, sources, starts, partials, of_chunks},
                jobs.size());
  }
}

}  // namespace

void scatter(Queue& queue, const std::vector<ScatterTable>& tables, const ScatterSources& sources) {
  if (std::ranges::all_of(tables, [](const ScatterTable& table) { return table.rows == 0; }))
    return;
  const std::int64_t count = tables.back().first_entry + tables.back().entries;
  const std::int64_t keys = tables.back().padding_key() + 1;
  ScatterSources sorted = sources;
  sorted.entries = sort_entries(queue, sources.entries, count, keys - 1);
  const std::int64_t* const starts = find_key_starts(queue, sorted.entries, count, keys);

  for (const DType dtype : kFloatDTypes) {
    std::vector<PlacedTable> placed;
    std::int64_t partial_count = 0;
    for (const ScatterTable& table : tables) {
      if (table.dtype != dtype) continue;
      placed.push_back(
          {table, RowLayout(table.columns, dtype, {table.out, table.grad}), partial_count});
      partial_count += placed.back().chunks() * placed.back().layout.packs();
    }
    with_format(dtype, [&]<class Format>(Format) {
      add_up_tables<Format>(queue, placed, partial_count, sorted, starts);
    });
  }
}

}  // namespace assay::cuda::ASSAY_BACKEND
