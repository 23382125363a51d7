#include "fuzz/generate/layouts.hpp"

#include <numeric>

#include "harness/case/in_place.hpp"
#include "harness/edit/layout.hpp"

namespace assay::fuzz {
namespace {

void draw_strides(Draw& draw, Operand& operand, bool may_overlap) {
  const int rank = operand.sizes.size();
  if (rank == 0) return;
  std::vector<int> innermost_first(rank);
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (draw.percent(45)) draw.shuffle(innermost_first);

  std::int64_t stride = draw.percent(rank == 1 ? 80 : 25) ? draw.between(2, 3) : 1;
  const int padding_chance = draw.one_of({0, 120 / rank});
  for (const int d : innermost_first) {
    operand.strides[d] = stride;
    stride *= std::max<std::int64_t>(operand.sizes[d], 1);
    if (draw.percent(padding_chance)) {
      // A pitch that is a multiple of 16 keeps rows aligned, as some kernels' fast paths need.
      stride += draw.percent(30) && stride > 8 ? 16 - stride % 16 : draw.between(1, 3);
    }
  }
  const std::int64_t dim = draw.between(0, rank - 1);
  if (operand.sizes[dim] == 1 && draw.percent(50)) {
    // Any stride is legal for a dim of size 1. This catches code that derives sizes from strides.
    operand.strides[dim] = draw.between(0, 9);
  } else if (may_overlap && draw.percent(18)) {
    operand.strides[dim] = draw.percent(85) ? 0 : 1;
  }
}

}  // namespace

void draw_byte_offsets(Draw& draw, Case& test_case) {
  if (draw.percent(30)) return;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    Operand& operand = test_case.operand(i);
    const std::int64_t size = size_of(operand.dtype);
    switch (draw.weighted({35, 30, 5, 30})) {
      case 0: break;
      case 1: operand.byte_offset = size * draw.between(1, kBaseAlignment / size - 1); break;
      case 2: operand.byte_offset = 16 * draw.between(1, 3); break;
      // End on a boundary, so that a read of one element too many reaches the guard page.
      default: operand.byte_offset = offset_ending_on_boundary(operand);
    }
  }
}

void draw_layouts(Draw& draw, Case& test_case) {
  const int chance = draw.one_of({0, 0, 25, 50, 90});
  for (std::size_t i = 0; chance > 0 && i < test_case.operand_count(); ++i) {
    Operand& operand = test_case.operand(i);
    const bool may_overlap = i < test_case.inputs.size() && !operand.values.derived &&
                             !needs_distinct_elements(test_case, i);
    if (draw.percent(chance)) draw_strides(draw, operand, may_overlap);
  }
  draw_byte_offsets(draw, test_case);
}

bool stretch_spans(Draw& draw, Case& test_case) {
  // More would run out of address space.
  constexpr int kMostStretched = 8;
  const bool all = draw.percent(40);
  const auto count = static_cast<std::int64_t>(test_case.operand_count());
  if (count == 0) return false;
  const std::int64_t first = draw.between(0, count - 1);
  int stretched = 0;
  for (std::int64_t i = 0; i < count && stretched < (all ? kMostStretched : 1); ++i) {
    // A working copy takes the layout of its input.
    if (is_working_copy(test_case, (first + i) % count)) continue;
    Operand& operand = test_case.operand((first + i) % count);
    const std::vector<int> dims = dims_by_stride(operand);
    if (dims.empty() || operand.numel() == 0) continue;
    const int outermost = dims.back();
    // Half of the dim lies past the limit, so that random indices reach it.
    const std::int64_t limit = std::int64_t{1} << draw.between(31, 32);
    operand.strides[outermost] += limit / (operand.sizes[outermost] / 2) + 1;
    ++stretched;
  }
  return stretched > 0;
}

}  // namespace assay::fuzz
