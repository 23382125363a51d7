#pragma once

#include <vector>

#include "assay/ops/table_bags.hpp"
#include "indexed/bag_list.cuh"
#include "indexed/row_team.cuh"
#include "indexed/upload.cuh"

namespace assay::cuda::ASSAY_BACKEND {

struct alignas(16) DeviceTable {
  Matrix weights;
  Matrix state;
  std::int64_t rows;
  std::int64_t width;
  std::int64_t column;     ///< Its first in the pooled result.
  std::int64_t first_key;  ///< The rows of the tables before it.
};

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

  BagList bags;
  Sequence factors;
  std::int64_t batch;
  bool is_weighted;
  bool is_mean;
};

/// Queues the check of all offsets. If one is bad and there is an `is_bad`, that becomes 1.
void check_offsets(Queue& queue, const TableBagList& list, unsigned* is_bad = nullptr);

/// Tables on the device, and the size of a team that suits the widest.
struct TableList {
  /// Sets each table's `column` and `first_key`. A lane takes `columns_per_lane` at a time.
  TableList(Queue& queue, std::vector<DeviceTable> described, int columns_per_lane = 1);

  ASSAY_DEVICE const DeviceTable& operator[](std::int64_t table) const {
    return refer(tables + table);
  }

  const DeviceTable* tables;
  std::int64_t keys = 0;  ///< The rows of all tables that have columns.
  int lane_bits = 0;
};

}  // namespace assay::cuda::ASSAY_BACKEND
