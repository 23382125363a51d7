#pragma once

#include "base/packs.cuh"
#include "base/shuffle.cuh"
#include "indexed/operands.cuh"

// A team is a warp or an aligned part of one, and each of its lanes holds one pack of a row. Rows
// that are wider than that go in several tiles.
//
// The teams of a warp shuffle together, so they go through every loop together: one that has
// nothing left to do names no rows until the others are through.
namespace assay::cuda::ASSAY_BACKEND {

/// The rows that a team loads before it uses any. That hides the latency of gathering them.
inline constexpr int kRowsInFlight = 8;

struct RowLayout {
  RowLayout() = default;

  /// For rows of `columns` elements that are moved between `matrices`.
  RowLayout(std::int64_t columns, DType dtype, std::initializer_list<Matrix> matrices,
            bool may_peel = true) {
    Alignment alignment(size_of(dtype));
    std::vector<const char*> starts;
    for (const Matrix& matrix : matrices) {
      starts.push_back(matrix.data);
      alignment.add_pitch(matrix.pitch);
      alignment.add_stride(matrix.stride);
    }
    alignment.add_starts(starts);
    *this = RowLayout(
        cut_run(columns, alignment, {.has_halves = true, .spreads = true, .may_peel = may_peel}));
  }

  explicit RowLayout(const Cut& of_row)
      : cut(of_row),
        lane_bits(log2_of(std::max(threads_for(cut.packs, kWarp), kRowsInFlight))),
        // Rows of no columns still have indices to check.
        tiles(std::max<std::int64_t>(divide_up(cut.packs, lanes()), 1)) {}

  constexpr int lanes() const { return 1 << lane_bits; }
  /// Of all tiles. The last ones may be empty.
  constexpr std::int64_t packs() const { return tiles << lane_bits; }

  Cut cut;
  int lane_bits = 0;
  std::int64_t tiles = 0;
};

/// All rows of a table are cut into packs in the same way, so peeling helps only if they all have
/// the same alignment.
inline bool rows_start_alike(const Matrix& table) { return table.pitch % kSectorBytes == 0; }

struct RowTeam {
  ASSAY_DEVICE explicit RowTeam(int lane_bits)
      : lanes(1 << lane_bits), lane(thread_number() & (lanes - 1)) {}

  template <class T>
  ASSAY_DEVICE T from(int source, const T& value) const {
    return from_lane(value, source, lanes);
  }

  ASSAY_DEVICE int count(bool condition) const {
    const unsigned votes = __ballot_sync(kAllLanes, condition) >> (thread_number() % kWarp - lane);
    return __popc(votes << (kWarp - lanes));
  }

  template <class Real>
  ASSAY_DEVICE Real sum(Real value) const {
    for (int distance = 1; distance < lanes; distance *= 2) value += from_partner(value, distance);
    return value;
  }

  /// How many lanes get one of the `left` items. It is negative if `left` is.
  ASSAY_DEVICE int batch_size(std::int64_t left) const {
    return static_cast<int>(smaller<std::int64_t>(left, lanes));
  }

  ASSAY_DEVICE std::int64_t pack(std::int64_t tile) const { return tile * lanes + lane; }

  /// This lane's pack in `tile` of the row at `anchor`.
  template <class Format>
  ASSAY_DEVICE auto span(const RowLayout& layout, std::int64_t tile, const char* anchor) const {
    return locate<Pack<Format>::kWidth>(layout.cut, pack(tile), anchor, true);
  }

  const int lanes;
  const int lane;
};

/// Calls `work(row, tile)` in each lane of the team that takes that tile of that row. In the
/// last warp, `row` may be `rows` or more.
template <class Work>
ASSAY_DEVICE void for_each_tile(std::int64_t rows, std::int64_t tiles, int lane_bits, Work work) {
  const int lane = thread_number() % kWarp;
  for (std::int64_t item = first_item(); item - lane < rows * tiles << lane_bits;
       item += item_step()) {
    const std::int64_t job = item >> lane_bits;
    const std::int64_t row = tiles == 1 ? job : job / tiles;
    work(row, job - row * tiles);
  }
}

/// Launches a kernel that loops with `for_each_tile`.
template <class Kernel>
void launch_tiles(Queue& queue, const Kernel& kernel, std::int64_t rows, std::int64_t tiles,
                  int lane_bits) {
  launch_items(queue, kernel, rows * tiles << lane_bits);
}

/// This lane's pack of each of `kRows` rows, whose numbers come from consecutive lanes of the team.
template <class Format, int kRows = kRowsInFlight>
struct RowBatch {
  using Data = Pack<Format>;

  /// `own_row` is the row that this lane names. Lookups::kNoRow gives zeros.
  ASSAY_DEVICE RowBatch(const RowTeam& team, int first_lane, std::int64_t own_row,
                        const Matrix& matrix, const Span<Data::kWidth>& span, Access access) {
    ASSAY_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = team.from(first_lane + r, own_row);
    // Choosing outside the loops leaves no branch between the loads.
    if (access == Access::Whole && (span.held == span.kFull || span.held == 0)) {
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        packs[r].load_whole(span.held != 0 && rows[r] != Lookups::kNoRow,
                            matrix.row(rows[r]) + span.first * Data::kSize);
      }
    } else if (Data::kHalf > 1 && access == Access::Half) {
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        packs[r].load_halves(rows[r] != Lookups::kNoRow,
                             matrix.row(rows[r]) + span.first * Data::kSize, span);
      }
    } else if constexpr (Data::kSize == 2) {
      load_one_by_one(matrix, span);
    } else {
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        packs[r].load_elements(rows[r] != Lookups::kNoRow,
                               matrix.row(rows[r]) + span.first * matrix.stride, matrix.stride,
                               span);
      }
    }
  }

  /// Single 16-bit elements of all the rows at once would take more registers than there are. Both
  /// arrays are rotated, since registers cannot be indexed at run time.
  ASSAY_DEVICE void load_one_by_one(const Matrix& matrix, const Span<Data::kWidth>& span) {
    ASSAY_NO_UNROLL
    for (int turn = 0; turn < kRows; ++turn) {
      const std::int64_t row = rows[0];
      Data pack;
      pack.load_elements(row != Lookups::kNoRow, matrix.row(row) + span.first * matrix.stride,
                         matrix.stride, span);
      ASSAY_UNROLL
      for (int r = 0; r + 1 < kRows; ++r) {
        rows[r] = rows[r + 1];
        packs[r] = packs[r + 1];
      }
      rows[kRows - 1] = row;
      packs[kRows - 1] = pack;
    }
  }

  std::int64_t rows[kRows];
  Data packs[kRows];
};

/// A lane's sums of a few columns.
template <class Real, int kWidth>
struct ColumnTotals {
  struct alignas(kPackBytes) Partial {
    Real sums[kWidth];
  };

  ASSAY_DEVICE void merge(const Partial& terms) {
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i) sums[i].add(terms.sums[i]);
  }

  ASSAY_DEVICE Partial partial() const {
    Partial result;
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i) result.sums[i] = sums[i].value;
    return result;
  }

  /// A pack of the sums from `first` on. A `divisor` of 0 counts as 1.
  template <class Format>
  ASSAY_DEVICE Pack<Format> divided_by(std::int64_t divisor, int first = 0) const {
    Pack<Format> pack;
    ASSAY_UNROLL
    for (int i = 0; i < pack.kWidth; ++i) {
      const Real sum = sums[first + i].value;
      pack.set(i, divisor > 1 ? sum / static_cast<Real>(divisor) : sum);
    }
    return pack;
  }

  CompensatedSum<Real> sums[kWidth];
};

/// This lane's pack of a sum of rows.
template <class Format, int kRows = kRowsInFlight>
struct RowSum : ColumnTotals<typename Format::Real, Pack<Format>::kWidth> {
  using Real = typename Format::Real;
  using Data = Pack<Format>;

  /// Adds the rows that the first `count` lanes name, each times its lane's `factor` if `weighted`.
  /// That must be finite where there is no row.
  ASSAY_DEVICE void add(const RowTeam& team, int count, std::int64_t row, bool weighted,
                        Real factor, const Matrix& matrix, const Span<Data::kWidth>& span,
                        Access access) {
    ASSAY_NO_UNROLL
    for (int first = 0; any_lane(first < count); first += kRows) {
      const RowBatch<Format, kRows> batch(team, first, row, matrix, span, access);
      typename RowSum::Partial terms{};
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Real weight = weighted ? team.from(first + r, factor) : 1;
        ASSAY_UNROLL
        for (int i = 0; i < Data::kWidth; ++i)
          terms.sums[i] = std::fma(weight, batch.packs[r][i], terms.sums[i]);
      }
      // Even adding zeros may change a compensated sum, which must not depend on the other teams.
      if (first < count) this->merge(terms);
    }
  }
};

}  // namespace assay::cuda::ASSAY_BACKEND
