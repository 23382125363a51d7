#pragma once

#include "fuzz/generate/values.hpp"
#include "fuzz/ops/strategy.hpp"

// What the strategies of the ops that work on slices along `dim` have in common.
namespace assay::fuzz {

struct SlicedShape {
  TensorType type;
  int dim;  ///< Not negative.
  Scale scale;

  /// A contiguous input of this shape.
  Operand draw_input(Draw& draw, std::string_view name, Role role) const;
};

SlicedShape draw_sliced_shape(Draw& draw, const Wish& wish);

/// `dim`, or the negative number that means the same.
std::int64_t spell_dim(Draw& draw, int dim, int rank);

std::vector<Axis> slice_axes(const Case& spec);

/// Dropping dims of size 1, reducing fewer dims, and spelling dims without a minus.
std::vector<Edit> slice_simplifications(const Case& spec);

}  // namespace assay::fuzz
