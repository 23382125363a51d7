#pragma once

#include <vector>

#include "assay/ops/table_bags.hpp"
#include "indexed/bag_pieces.cuh"
#include "indexed/sort.cuh"

namespace assay::cuda::ASSAY_BACKEND {

struct alignas(16) DeviceTable {
  Matrix weights;
  Matrix pooled;  ///< Its columns of the pooled result, or of that result's gradient.
  Matrix state;
  std::int64_t rows;
  std::int64_t width;
  RowLayout layout;
  std::int64_t first_bag;
  std::int64_t first_key;   ///< The rows of the tables before it.
  std::int64_t first_warp;  ///< The warps that the bags of those tables take.
};

/// The first `width` columns of `matrix`, which then starts after them.
inline Matrix take_columns(Matrix& matrix, std::int64_t width) {
  const Matrix taken = matrix;
  // An empty tensor may have no address.
  if (matrix.data != nullptr) matrix.data += width * matrix.stride;
  return taken;
}

/// Sets all but the last three members. `pooled` moves on to the columns of the next table.
DeviceTable describe_table(Matrix weights, const TensorView& view, Matrix& pooled,
                           bool may_peel = true);

/// `TableBags` as kernels see them.
struct TableBagList {
  TableBagList(Queue& queue, const TableBags& source, std::int64_t tables)
      : bags(queue, {source.indices, source.offsets, true}, 0),
        factors(source.per_sample_weights ? input_sequence(queue, *source.per_sample_weights)
                                          : Sequence()),
        batch(source.count() / tables),
        is_weighted(source.per_sample_weights.has_value()),
        is_mean(source.mode == BagMode::Mean) {}

  /// Lookups::kNoRow for an index that a table of `rows` does not have, and unless `wanted`.
  ASSAY_DEVICE std::int64_t row(std::int64_t position, std::int64_t rows, bool wanted) const {
    return Lookups{bags.lookups.indices, rows, bags.lookups.errors}.row(position, wanted);
  }

  /// The weight of an entry, which is 1 if there are no weights.
  template <class Format>
  ASSAY_DEVICE typename Format::Real weight(std::int64_t position, bool wanted) const {
    const auto given = load_real_if<Format>(wanted && is_weighted, factors.address(position));
    return is_weighted ? given : 1;
  }

  /// Unlike a single table's bags, these must end where the indices do. One thread checks that.
  ASSAY_DEVICE void check_last_offset() const {
    if (first_item() != 0) return;
    const Range rest = bags.range(bags.count);
    if (rest.begin < rest.end) {
      raise(bags.lookups.errors, Problem::LastOffset,
            {0, 0, bags.count, 0, rest.begin, bags.positions});
    }
  }

  BagList bags;
  Sequence factors;
  std::int64_t batch;
  bool is_weighted;
  bool is_mean;
};

/// Whether the tiles of a row go to different teams.
enum class Tiles : std::uint8_t { Apart, Together };

/// Tables on the device.
struct TableList {
  TableList(Queue& queue, std::vector<DeviceTable> described, std::int64_t batch, Tiles tiling);

  ASSAY_DEVICE const DeviceTable& operator[](std::int64_t table) const {
    return refer(tables + table);
  }

  /// The last table whose `first_key` or `first_warp` is at most `number`.
  ASSAY_DEVICE std::int64_t find(std::int64_t DeviceTable::* first, std::int64_t number) const {
    return lower_bound(1, count, number + 1,
                       [&](std::int64_t t) { return load(&(tables[t].*first)); }) -
           1;
  }

  const DeviceTable* tables;
  std::int64_t count;
  std::int64_t keys = 0;  ///< The rows of all tables that have columns.
  std::int64_t warps = 0;
  RowLayout widest;
};

/// One team's part of a launch.
struct TablePiece {
  ASSAY_DEVICE std::int64_t sample() const { return piece.bag - table.first_bag; }

  const DeviceTable& table;
  RowTeam team;
  BagPiece piece;
  std::int64_t slot;
  std::int64_t tile;
};

/// A kernel over the pieces of all bags of all tables. Its first launch gives each slot whole
/// warps, since a slot may be any table's. Its second gives each bag teams that suit its table.
template <class Pieces, Tiles kTiles>
struct TablePieceKernel : KernelShape {
  template <class Kernel>
  static void launch(Queue& queue, Kernel kernel) {
    kernel.of_slots = true;
    launch_items(queue, kernel, kernel.warps() * kWarp);
    kernel.of_slots = false;
    // Even with no bags there is an offset to check.
    launch_items(queue, kernel, std::max<std::int64_t>(kernel.warps(), 1) * kWarp);
  }

  static constexpr std::int64_t tiles(const RowLayout& layout) {
    return kTiles == Tiles::Apart ? layout.tiles : 1;
  }

  constexpr std::int64_t warps() const {
    return of_slots ? pieces.slots() * tiles(tables.widest) : tables.warps;
  }

  /// Calls `work` with a TablePiece, whose piece may not exist. A warp has only one table.
  template <class Work>
  ASSAY_DEVICE void for_each_piece(Work work) const {
    list.check_last_offset();
    for (std::int64_t warp = first_item() >> kWarpBits; warp < warps();
         warp += item_step() >> kWarpBits) {
      std::int64_t number = 0, job = warp, row_tiles = tiles(tables.widest);
      int lane_bits = kWarpBits;
      if (!of_slots) {
        number = tables.find(&DeviceTable::first_warp, warp);
        const DeviceTable& table = tables[number];
        lane_bits = table.layout.lane_bits;
        job = ((warp - table.first_warp) * kWarp + thread_number() % kWarp) >> lane_bits;
        row_tiles = tiles(table.layout);
      }
      const std::int64_t unit = row_tiles == 1 ? job : job / row_tiles;
      BagPiece piece;
      if (of_slots || unit < list.batch)
        piece = pieces.piece(list.bags, number * list.batch + unit, of_slots);
      if (of_slots && piece.exists()) number = piece.bag / list.batch;
      work(TablePiece{tables[number], RowTeam(lane_bits), piece, unit, job - unit * row_tiles});
    }
  }

  TableBagList list;
  TableList tables;
  Pieces pieces;
  bool of_slots = false;
};

}  // namespace assay::cuda::ASSAY_BACKEND
