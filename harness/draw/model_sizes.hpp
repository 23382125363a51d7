#pragma once

#include "assay/dims.hpp"
#include "harness/draw/draw.hpp"

// Libraries choose their paths by several extents at once, and by exact sizes that models use.
namespace assay {

/// `count` extents in the order of a model's tensors: batch or tokens first, and features last.
Dims draw_model_extents(Draw& draw, int count);

/// Lookups in an embedding table.
struct ModelLookups {
  std::int64_t rows, width, batch, per_sample;
};

ModelLookups draw_model_lookups(Draw& draw);

}  // namespace assay
