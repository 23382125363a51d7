#pragma once

#include "indexed/bag_list.cuh"
#include "indexed/scatter.cuh"

namespace assay::cuda::ASSAY_BACKEND {

struct BagEntryRules {
  BagMode mode;
  std::optional<TensorView> per_sample_weights;
  std::int64_t padding_key;  ///< For padding, and for positions in no bag.
  bool needs_terms = false;  ///< Even where every factor is 1.
};

/// Checks the bags, and lists an entry for each position, in order, with its row as the key.
ScatterSources list_bag_entries(Queue& queue, const BagList& bags, const BagEntryRules& rules);

}  // namespace assay::cuda::ASSAY_BACKEND
