#include "base/packs.cuh"
#include "indexed/selection.cuh"
#include "indexed/table_jobs.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// Rows are copied in the widest words that their alignment allows, whatever their dtype. A team
/// moves a window of a row at a time, with a word for each lane.
struct GatherTable {
  /// Rows that a team has in flight.
  static constexpr int kRows = 8;
  /// Wider rows are shared between blocks.
  static constexpr int kWindowsPerTile = 8;

  GatherTable() = default;

  explicit GatherTable(const Selection& from) : selection(from) {
    auto word_size = static_cast<int>(size_of(from.dtype));
    const std::int64_t bytes = from.columns * word_size;
    const bool is_dense = from.table.stride == word_size && from.gathered.stride == word_size;
    if (is_dense) {
      const auto bits = reinterpret_cast<std::uintptr_t>(from.table.data) |
                        reinterpret_cast<std::uintptr_t>(from.gathered.data) | from.table.pitch |
                        from.gathered.pitch | bytes | kPackBytes;
      word_size = 1 << std::countr_zero(bits);
      selection.table.stride = selection.gathered.stride = word_size;
    }
    word_bits = log2_of(word_size);
    words = bytes / word_size;
    lane_bits = log2_of(threads_for(words, kWarp));
    is_peeled = is_dense && words > kWarp;
    windows = divide_up(words + (is_peeled ? kSectorBytes / word_size - 1 : 0), 1 << lane_bits);
    // Rows of no columns still have indices to check.
    tiles = std::max<std::int64_t>(divide_up(windows, kWindowsPerTile), 1);
  }

  constexpr int teams() const { return kBlock >> lane_bits; }
  std::int64_t jobs() const { return divide_up(selection.count, kRows * teams()) * tiles; }

  Selection selection{};
  std::int64_t words = 0;
  std::int64_t windows = 0;
  std::int64_t tiles = 0;
  int word_bits = 0;
  int lane_bits = 0;
  bool is_peeled = false;  ///< Whether windows count from the sector in which an output row starts.
};

/// One thread's part of a job: for a few rows, one word in each window of one tile.
class GatherJob {
 public:
  ASSAY_DEVICE GatherJob(const GatherTable& table, std::int64_t job) : table_(table) {
    const Selection& selection = table.selection;
    const std::int64_t row_block = table.tiles == 1 ? job : job / table.tiles;
    const std::int64_t first_window =
        (job - row_block * table.tiles) * GatherTable::kWindowsPerTile;
    const std::int64_t tile_start = first_window << table.lane_bits;
    windows_ = static_cast<int>(
        smaller<std::int64_t>(table.windows - first_window, GatherTable::kWindowsPerTile));
    begin_ = first_window == 0 ? 0 : -kNoWord;
    end_ = static_cast<int>(smaller<std::int64_t>(table.words - tile_start, kNoWord));

    std::int64_t i = row_block * kRows * table.teams() + (thread_number() >> table.lane_bits);
    std::int64_t rows[kRows];
    selection.lookups.load_rows(selection.first_position + i, table.teams(), selection.count - i,
                                rows);
    ASSAY_UNROLL
    for (int r = 0; r < kRows; ++r, i += table.teams()) {
      char* const out = in_global_memory(selection.gathered).row(i);
      const auto shift =
          static_cast<int>(reinterpret_cast<std::uintptr_t>(out) % kSectorBytes) >> table.word_bits;
      const int word =
          (thread_number() & ((1 << table.lane_bits) - 1)) - (table.is_peeled ? shift : 0);
      from_[r] = in_global_memory(selection.table).row(rows[r]) +
                 (tile_start + word) * selection.table.stride;
      to_[r] = out + (tile_start + word) * selection.gathered.stride;
      word_[r] = i < selection.count ? word : kNoWord;
      if (rows[r] == Lookups::kNoRow) bad_rows_ |= 1U << r;
    }
  }

  template <class Word>
  ASSAY_DEVICE void copy() {
    const int lanes = 1 << table_.lane_bits;
    ASSAY_NO_UNROLL
    for (int window = 0; window < windows_; ++window) {
      Word held[kRows]{};
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r)
        load_if(exists(r) && (bad_rows_ >> r & 1U) == 0, as<Word>(from_[r]), held[r]);
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        store_if(exists(r), as<Word>(to_[r]), held[r]);
        from_[r] += lanes * table_.selection.table.stride;
        to_[r] += lanes * table_.selection.gathered.stride;
        word_[r] += lanes;
      }
    }
  }

 private:
  static constexpr int kRows = GatherTable::kRows;
  /// Words count from the tile's start, so that 32 bits do. This is beyond any tile.
  static constexpr int kNoWord = 1 << 20;

  ASSAY_DEVICE bool exists(int r) const { return word_[r] >= begin_ && word_[r] < end_; }

  const GatherTable& table_;
  int windows_;
  int begin_;
  int end_;
  char* from_[kRows];
  char* to_[kRows];
  int word_[kRows];
  unsigned bad_rows_ = 0;  ///< They give zeros, so that no stale memory shows in the output.
};

struct GatherRows : TableKernel<GatherTable> {
  ASSAY_DEVICE void operator()() const {
    jobs.for_each([](const GatherTable& table, std::int64_t number) {
      GatherJob job(table, number);
      switch (1 << table.word_bits) {
        case 16: return job.copy<Words<4>>();
        case 8: return job.copy<std::uint64_t>();
        case 4: return job.copy<std::uint32_t>();
        case 2: return job.copy<std::uint16_t>();
        default: return job.copy<std::uint8_t>();
      }
    });
  }
};

}  // namespace

void gather(Queue& queue, const std::vector<Selection>& selections) {
  const TableJobs<GatherTable> jobs(queue,
                                    std::vector<GatherTable>(selections.begin(), selections.end()),
                                    [](const GatherTable& table) { return table.jobs(); });
  launch_jobs(queue, GatherRows{{{}, jobs}}, jobs.size());
}

}  // namespace assay::cuda::ASSAY_BACKEND
