#include "indexed/scatter.cuh"

#include "indexed/row_team.cuh"
#include "indexed/table_jobs.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// One team would be slow on a row with many entries. So the sorted entries are cut into chunks,
/// and each chunk that lies wholly within one row is added up first, by a team of its own.
constexpr int kChunk = 64;

struct PlacedTable : ScatterTable {
  /// Where most rows are empty or short, a team takes several, and so waits for their starts once.
  constexpr int rows_per_team() const { return entries < 2 * rows ? 4 : 1; }
  constexpr std::int64_t chunks() const { return rows == 0 ? 0 : entries / kChunk; }
  constexpr std::int64_t units(bool of_chunks) const {
    return of_chunks ? chunks() : divide_up(rows, rows_per_team());
  }
  constexpr std::int64_t packs() const { return layout.tiles * layout.lanes(); }

  RowLayout layout;
  std::int64_t first_partial;
};

template <class Format>
struct AddUpRows : TableKernel<PlacedTable> {
  using Real = typename Format::Real;
  static constexpr int kWidth = Pack<Format>::kWidth;

  struct alignas(16) Partial {
    Real sums[kWidth];
  };

  ASSAY_DEVICE void operator()() const {
    jobs.for_each([&](const PlacedTable& table, std::int64_t job) {
      const std::int64_t own = (job * kBlock + thread_number()) >> table.layout.lane_bits;
      const std::int64_t unit = table.layout.tiles == 1 ? own : own / table.layout.tiles;
      if (unit < table.units(of_chunks)) add_up_unit(table, unit, own - unit * table.layout.tiles);
    });
  }

  ASSAY_DEVICE void add_up_unit(const PlacedTable& table, std::int64_t unit,
                                std::int64_t tile) const {
    const RowTeam team(table.layout.lane_bits);
    std::int64_t first_row = unit * table.rows_per_team();
    int rows =
        static_cast<int>(smaller<std::int64_t>(table.rows_per_team(), table.rows - first_row));
    // Lane r learns where the entries of row r start, and the lane after the last where they end.
    std::int64_t start = 0;
    if (of_chunks) {
      const Entry* const chunk = sources.entries + table.first_entry + unit * kChunk;
      const std::int64_t key = load(&chunk[0].key);
      first_row = key - table.first_key;
      rows = key != table.padding_key() && key == load(&chunk[kChunk - 1].key) ? 1 : 0;
      start = (unit + team.lane) * kChunk;
    } else {
      load_if(team.lane <= rows, starts + table.first_key + first_row + team.lane, start);
      start -= table.first_entry;
    }
    ASSAY_NO_UNROLL
    for (int r = 0; r < rows; ++r) {
      const std::int64_t begin = team.from(r, start);
      add_up(table, team, first_row + r, tile, begin, team.from(r + 1, start));
    }
  }

  ASSAY_DEVICE void add_up(const PlacedTable& table, const RowTeam& team, std::int64_t row,
                           std::int64_t tile, std::int64_t begin, std::int64_t end) const {
    const Entry* const entries = sources.entries + table.first_entry;
    const std::int64_t first_chunk = divide_up(begin, kChunk);
    const std::int64_t chunks =
        of_chunks || end / kChunk < first_chunk ? 0 : end / kChunk - first_chunk;
    const auto span = team.span<Format>(table.layout, tile, table.out.row(row));
    // Most rows have few entries, so more teams help more than more rows in flight for each.
    RowSum<Format, kRowsInFlight / 2> sum;
    const std::int64_t loose_end = end - chunks * kChunk;
    for (std::int64_t first = begin; first < loose_end; first += team.lanes) {
      const std::int64_t loose = first + team.lane;
      const Term term =
          term_of(entries + (loose < first_chunk * kChunk ? loose : loose + chunks * kChunk),
                  loose < loose_end);
      sum.add(team, team.batch_size(loose_end - first), term.row, sources.terms != nullptr,
              static_cast<Real>(term.factor), in_global_memory(table.grad), span,
              table.layout.cut.access);
    }

    Partial* const own = partials + table.first_partial + tile * team.lanes + team.lane;
    if (of_chunks) {
      Partial partial;
      ASSAY_UNROLL
      for (int i = 0; i < kWidth; ++i) partial.sums[i] = sum.sums[i].value;
      return store_if(span.held != 0, own + first_chunk * table.packs(), partial);
    }
    for (std::int64_t chunk = first_chunk; chunk < first_chunk + chunks; ++chunk) {
      Partial partial{};
      load_if(span.held != 0, own + chunk * table.packs(), partial);
      ASSAY_UNROLL
      for (int i = 0; i < kWidth; ++i) sum.sums[i].add(partial.sums[i]);
    }
    sum.divided_by(sources.divides_by_count ? end - begin : 1)
        .template store<HalfAccess::Supported>(in_global_memory(table.out).row(row),
                                               table.out.stride, span, table.layout.cut.access);
  }

  ASSAY_DEVICE Term term_of(const Entry* entry, bool wanted) const {
    Term term{Lookups::kNoRow, 0};
    load_if(wanted, &entry->source, term.row);
    if (sources.terms != nullptr) load_if(wanted, sources.terms + term.row, term);
    return term;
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
      return divide_up(table.units(of_chunks) * table.packs(), kBlock);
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
      partial_count += placed.back().chunks() * placed.back().packs();
    }
    with_format(dtype, [&]<class Format>(Format) {
      add_up_tables<Format>(queue, placed, partial_count, sorted, starts);
    });
  }
}

}  // namespace assay::cuda::ASSAY_BACKEND
