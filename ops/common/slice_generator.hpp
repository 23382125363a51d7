#pragma once

#include "harness/draw/extents.hpp"
#include "harness/draw/values.hpp"
#include "harness/op/op.hpp"

// Shared helpers for the generators of ops that work on slices along `dim`.
namespace assay::ops {

struct SlicedShape {
  TensorType type;
  int dim;  ///< Not negative.
  Scale scale;

  /// A contiguous input of this shape.
  Operand draw_input(Draw& draw, std::string_view name, Role role) const;
};

SlicedShape draw_sliced_shape(Draw& draw, const CaseRequest& request);

/// `dim`, or the negative number that means the same.
std::int64_t spell_dim(Draw& draw, int dim, int rank);

std::vector<Axis> slice_axes(const Case& test_case);

/// Dropping dims of size 1, reducing fewer dims, and spelling dims without a minus.
std::vector<Edit> slice_simplifications(const Case& test_case);

}  // namespace assay::ops
