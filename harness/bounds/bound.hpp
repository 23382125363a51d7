#pragma once

#include <limits>
#include <vector>

namespace assay {

/// How far one element may be from the true value before it is rounded to the output dtype.
struct Bound {
  double error = 0;
  bool zero_has_sign = false;     ///< An expected zero must come with the same sign.
  bool own_kernels_only = false;  ///< Other back ends leave this element unspecified.

  /// Unlike Bound{}, it also fixes the sign of a zero.
  static constexpr Bound exact() { return {0, true}; }
  /// Anything passes, and the element is counted as proving nothing.
  static constexpr Bound unproven() { return {std::numeric_limits<double>::infinity()}; }
  constexpr bool is_unproven() const { return !(error < std::numeric_limits<double>::infinity()); }
};

/// One for each element, in row-major order. Empty means that all are exact.
using Bounds = std::vector<Bound>;

/// The bounds of an op whose only inexact output is its first, without a copy.
inline std::vector<Bounds> first_output(Bounds bounds) {
  std::vector<Bounds> all(1);
  all[0] = std::move(bounds);
  return all;
}

}  // namespace assay
