#include "fuzz/generate/invalid.hpp"

#include <algorithm>

#include "harness/case/in_place.hpp"
#include "harness/edit/layout.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {
namespace {

bool break_index(Draw& draw, Case& test_case, std::size_t input) {
  Operand& operand = test_case.inputs[input];
  if (!holds_indices(test_case, input) || operand.numel() == 0 || operand.values.derived)
    return false;
  const std::int64_t position =
      draw.one_of<std::int64_t>({0, operand.numel() - 1, draw.between(0, operand.numel() - 1)});
  IndexRange range;
  std::int64_t end = 0;
  for (const IndexRange& next : test_case.op->index_ranges(test_case, input)) {
    if (end <= position) range = next;
    end += next.count;
  }
  // A kernel that truncates to 32 bits before it checks would read 2^32 as a valid 0.
  const double far =
      operand.dtype == DType::I64 ? draw.one_of({0x1p32, 0x1p62, -0x1p63}) : 0x1p31 - 1;
  const auto limit = static_cast<double>(range.limit);
  const double value = range.are_offsets
                           ? draw.one_of({limit + 1, -1.0, 0.0, 1.0, limit, far})
                           : draw.one_of({limit, limit, -1.0, -1.0, -limit, limit + 100, far});
  operand.values.steps.push_back({"put", {static_cast<double>(position), value}});
  return true;
}

bool break_shape(Draw& draw, Operand& operand) {
  operand.values.literals.reset();
  if (operand.sizes.empty() || draw.percent(15)) {
    operand.sizes.push_back(draw.between(1, 2));
    operand.strides = contiguous_strides(operand.sizes);
    return true;
  }
  Dims sizes = operand.sizes;
  std::int64_t& size = sizes[draw.between(0, sizes.size() - 1)];
  size = draw.one_of<std::int64_t>({size + 1, std::max<std::int64_t>(size - 1, 0), 0});
  resize(operand, sizes);
  return true;
}

bool break_dtype(Draw& draw, Case& test_case, std::size_t input) {
  // Other libraries may accept any integer dtype for indices and gradients, so leave those alone.
  const bool to_integer = test_case.inputs.size() == 1 && !test_case.op->gradient_of;
  Operand& operand = test_case.inputs[input];
  // A function that casts its inputs, as most references do, is right to take other dtypes.
  if (test_case.op->has_signature) return false;
  operand.values = {.steps = {{"const", {0}}}};
  convert(operand, to_integer ? DType::I32 : draw.one_of(kFloatDTypes));
  return true;
}

std::int64_t draw_neighbour(Draw& draw, const Case& test_case, std::int64_t value) {
  const std::int64_t rank =
      test_case.inputs.empty() ? 0 : std::max(test_case.inputs[0].sizes.size(), 1);
  return draw.one_of<std::int64_t>({value + 1, value - 1, rank, -rank - 1, -1, 3});
}

bool break_option(Draw& draw, Case& test_case) {
  if (test_case.options.empty()) return false;
  OptionValue& value = test_case.options[draw.between(0, std::ssize(test_case.options) - 1)].value;
  if (auto* flag = std::get_if<bool>(&value)) *flag = !*flag;
  if (auto* number = std::get_if<std::int64_t>(&value))
    *number = draw_neighbour(draw, test_case, *number);
  if (auto* word = std::get_if<std::string>(&value)) *word = "median";
  if (auto* list = std::get_if<IntList>(&value); list != nullptr && !list->empty()) {
    const std::int64_t entry = draw.between(0, std::ssize(*list) - 1);
    switch (draw.weighted({3, 1, 1})) {
      case 0: (*list)[entry] = draw_neighbour(draw, test_case, (*list)[entry]); break;
      case 1: list->push_back((*list)[entry]); break;
      default: list->pop_back();
    }
  }
  return true;
}

bool drop_input(Case& test_case, std::size_t input) {
  if (test_case.op->parameter(test_case.inputs[input].name)->kind == ParameterKind::Tensor)
    return false;
  test_case.inputs.erase(test_case.inputs.begin() + static_cast<std::ptrdiff_t>(input));
  return true;
}

/// Whether the inputs alone are invalid. A kernel that allocates its results never sees the
/// outputs.
bool has_invalid_inputs(Case& test_case) {
  if (!refit_outputs(test_case)) return true;
  static Workspace workspace;
  return find_invalid(workspace.load(test_case)).has_value();
}

}  // namespace

bool has_work(const Case& test_case) {
  return !test_case.outputs.empty() &&
         std::ranges::all_of(test_case.outputs, [&](const Operand& output) {
           return output.numel() > 0 || output.name != test_case.outputs.front().name;
         });
}

bool break_one_thing(Draw& draw, Case& test_case) {
  if (test_case.inputs.empty()) return false;
  if (test_case.op->has_disputed_cases() && draw.percent(8)) {
    return test_case.op->make_disputed(draw, test_case) && refit_outputs(test_case);
  }
  const std::size_t input = draw.between(0, std::ssize(test_case.inputs) - 1);
  bool changed = false;
  switch (draw.weighted({55, 17, 6, 19, 3})) {
    case 0: changed = break_index(draw, test_case, input); break;
    case 1: changed = break_shape(draw, test_case.inputs[input]); break;
    case 2: changed = break_dtype(draw, test_case, input); break;
    case 3: changed = break_option(draw, test_case); break;
    default: changed = drop_input(test_case, input);
  }
  test_case.expect_error = true;
  copy_overwritten_layouts(test_case, test_case.outputs);
  return changed && has_invalid_inputs(test_case) && has_work(test_case);
}

}  // namespace assay::fuzz
