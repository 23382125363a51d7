#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "harness/case/case.hpp"

namespace assay {

using Edit = std::function<void(Case&)>;

/// A position along one dim of one operand, numbered as by Case::operand.
struct OperandPosition {
  std::size_t operand;
  int dim;
  std::int64_t position = 0;
};

/// One extent of a case, with every dim and option that must change together with it. Shrinking and
/// the large tier use axes to cut a case down without knowing its op.
struct Axis {
  std::int64_t extent = 0;
  /// Removes positions [begin, end) from the case that the axis came from.
  std::function<void(Case&, std::int64_t begin, std::int64_t end)> erase;
  /// Where a position starts in the operands. Set only if positions do not affect each other's
  /// results, so that any run of them can be judged alone.
  std::function<std::vector<OperandPosition>(std::int64_t position)> locate;
};

/// The arguments of make_axis, which builds an axis from dims of operands.
struct AxisParts {
  /// Operands by name, each with a dim. Absent ones are skipped. The first gives the extent.
  std::vector<std::pair<std::string_view, int>> dims;
  std::vector<std::string_view> numbered_by;  ///< Inputs that hold positions along the axis.
  std::string_view extent_option;             ///< An int or int[] option that states the extent.
  int entry = 0;                              ///< The index into that option, if it is a list.
  int member = 0;                             ///< The member, for operands in tensor lists.
  bool independent = false;
};

Axis make_axis(const Case& test_case, const AxisParts& parts);

/// What a row number or an offset becomes when [begin, end) is removed from its axis. One that was
/// out of range stays so.
std::int64_t renumber(std::int64_t value, std::int64_t begin, std::int64_t end, bool is_offset);

/// Renumbers the literals at positions [first, last), and the values that steps put in.
void renumber(Operand& operand, std::int64_t begin, std::int64_t end, bool are_offsets,
              std::int64_t first, std::int64_t last);

}  // namespace assay
