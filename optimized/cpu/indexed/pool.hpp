#pragma once

#include <optional>

#include "indexed/bag_list.hpp"
#include "indexed/kernels.hpp"

namespace assay::cpu {

/// Row b of `out` becomes the sum, mean or maximum of the table's rows in bag b.
struct Pooling {
  Matrix table;
  BagList bags;
  OutputMatrix out;
  SumOptions sum;
  std::optional<OutputMatrix> winners;  ///< Asks for maxima in place of sums.
  std::optional<OutputList> offset2bag;
  std::optional<OutputList> bag_size;
};

/// Uses all threads. The order of each sum depends only on its own bag.
void pool(const Pooling& pooling);

/// For a bag that does not fit in a block. Its parts are pooled on all threads and merged in order.
void pool_long_bag(const Pooling& pooling, std::int64_t bag);

/// For the entries at positions [begin, end), `out` gets the dot product of each one's row and its
/// bag's row of `grad`, or 0 for padding. It runs on one thread.
void write_dots(const Matrix& table, const Matrix& grad, BagList bags, std::int64_t begin,
                std::int64_t end, const OutputList& out);

}  // namespace assay::cpu
