#include "harness/edit/layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "assay/elements.hpp"
#include "assay/multiples.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/pattern_steps.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

Dims without(const Dims& dims, int dropped) {
  Dims rest;
  for (int d = 0; d < dims.size(); ++d) {
    if (d != dropped) rest.push_back(dims[d]);
  }
  return rest;
}

}  // namespace

int offset_ending_on_boundary(const Operand& operand) {
  const std::int64_t remainder = operand.span() * size_of(operand.dtype) % kBaseAlignment;
  return static_cast<int>((kBaseAlignment - remainder) % kBaseAlignment);
}

bool needs_distinct_elements(const Case& test_case, std::size_t input) {
  if (test_case.op->parameter(test_case.inputs[input].name)->access != Access::Read) return true;
  const std::vector<IndexRange> ranges = test_case.op->index_ranges(test_case, input);
  return ranges.size() > 1 || (ranges.size() == 1 && ranges[0].are_offsets);
}

void resize(Operand& operand, const Dims& sizes) {
  const Dims old_sizes = std::exchange(operand.sizes, sizes);
  const Dims old_strides = std::exchange(operand.strides, contiguous_strides(sizes));
  if (old_strides == contiguous_strides(old_sizes)) return;

  std::vector<int> innermost_first(sizes.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  std::ranges::stable_sort(innermost_first, {},
                           [&](int d) { return std::pair(old_strides[d], old_sizes[d] > 1); });
  std::int64_t old_extent = 1;
  std::int64_t new_extent = 1;
  for (const int d : innermost_first) {
    if (old_strides[d] == 0 || (old_sizes[d] <= 1 && sizes[d] <= 1)) {
      operand.strides[d] = old_strides[d];
      continue;
    }
    const bool overlaps = old_strides[d] < old_extent && old_sizes[d] > 1 && product(old_sizes) > 0;
    operand.strides[d] = overlaps
                             ? old_strides[d]
                             : new_extent + std::max<std::int64_t>(old_strides[d] - old_extent, 0);
    old_extent = old_strides[d] * std::max<std::int64_t>(old_sizes[d], 1);
    new_extent = operand.strides[d] * std::max<std::int64_t>(sizes[d], 1);
  }
}

void filter(Operand& operand, int dim, std::int64_t kept,
            const std::function<bool(std::int64_t)>& keep) {
  Dims sizes = operand.sizes;
  if (auto& literals = operand.values.literals; literals && !literals->empty()) {
    const std::int64_t run = contiguous_strides(sizes)[dim] * size_of(operand.dtype);
    std::vector<std::byte> rest;
    for (std::int64_t i = 0; i * run < std::ssize(*literals); ++i) {
      const auto start = literals->begin() + i * run;
      if (keep(i % sizes[dim])) rest.insert(rest.end(), start, start + run);
    }
    *literals = std::move(rest);
  }
  sizes[dim] = kept;
  resize(operand, sizes);
}

void erase(Operand& operand, int dim, std::int64_t begin, std::int64_t end) {
  if (dim >= operand.sizes.size()) return;
  end = std::min(end, operand.sizes[dim]);
  if (begin >= end) return;
  filter(operand, dim, operand.sizes[dim] - (end - begin),
         [&](std::int64_t i) { return i < begin || i >= end; });
}

void squeeze(Operand& operand, int dim) {
  if (dim >= operand.sizes.size() || operand.sizes[dim] != 1) return;
  operand.sizes = without(operand.sizes, dim);
  operand.strides = without(operand.strides, dim);
  const std::uint32_t before = operand.reversed & ((1U << dim) - 1);
  operand.reversed = before | (operand.reversed >> (dim + 1) << dim);
}

void convert(Operand& operand, DType dtype) {
  const DType old = std::exchange(operand.dtype, dtype);
  const std::int64_t size = size_of(dtype);
  operand.byte_offset = round_up(operand.byte_offset, size) % kBaseAlignment;
  if (!operand.values.literals) return;
  std::vector<std::byte> converted(operand.numel() * size);
  for (std::int64_t i = 0; i < operand.numel(); ++i) {
    const void* const element = &(*operand.values.literals)[i * size_of(old)];
    if (is_float(dtype)) {
      store_real(dtype, &converted[i * size], load_real(old, element));
    } else {
      store_integer(dtype, &converted[i * size],
                    is_float(old) ? to_number<std::int64_t>(load_real(old, element))
                                  : load_integer(old, element));
    }
  }
  operand.values.literals = std::move(converted);
}

bool refit_outputs(Case& test_case) {
  std::vector<Operand> wanted;
  try {
    wanted = default_outputs(test_case);
  } catch (const InvalidArgument&) {
    return false;
  }
  for (std::size_t i = 0; i < std::min(wanted.size(), test_case.outputs.size()); ++i) {
    if (test_case.op->is_overwritten(i)) break;
    Operand& output = test_case.outputs[i];
    convert(output, wanted[i].dtype);
    if (output.sizes.size() != wanted[i].sizes.size()) {
      wanted[i].byte_offset = output.byte_offset;
      wanted[i].lies_on = output.lies_on;
      continue;
    }
    if (output.sizes != wanted[i].sizes) resize(output, wanted[i].sizes);
    if (may_overlap(output)) output.strides = wanted[i].strides;
    wanted[i] = output;
  }
  copy_overwritten_layouts(test_case, wanted);
  test_case.outputs = std::move(wanted);
  return true;
}

}  // namespace assay
