#include "fuzz/run/table.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/case/case_text.hpp"
#include "harness/case/traverse.hpp"
#include "harness/verdict/compare.hpp"

namespace assay::fuzz {
namespace {

constexpr std::int64_t kMostInputs = 24;
constexpr std::int64_t kMostRows = 12;

std::string format_row(std::string_view element, std::string_view expected, std::string_view got,
                       std::string_view bound, bool is_worst = false) {
  return fmt::format("  {:<22} {:>24} {:>24} {:>10}{}\n", element, expected, got, bound,
                     is_worst ? "  <- worst" : "");
}

}  // namespace

std::string list_inputs(const Call& call) {
  std::string text;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorView& input = call.inputs[i];
    std::vector<std::string> values;
    for (std::int64_t position = 0; position < std::min(input.numel(), kMostInputs); ++position) {
      values.push_back(format_element(input.dtype, element_address(input, position)));
    }
    if (input.numel() > kMostInputs) values.push_back(fmt::format("... {} in all", input.numel()));
    text += fmt::format("  {} {}{} = [{}]\n", operand_label(*call.test_case, i),
                        name_of(input.dtype), to_string(input.sizes), fmt::join(values, ", "));
  }
  return text;
}

std::string tabulate(const Call& call, const Expectation& expectation,
                     const std::vector<TensorView>& results, const Verdict& verdict) {
  std::string text;
  for (std::size_t i = 0; i < std::min(results.size(), expectation.size()); ++i) {
    const TensorView& got = results[i];
    if (got.type() != expectation[i].type) continue;
    const std::string label = operand_label(*call.test_case, call.inputs.size() + i);
    const bool has_worst = verdict.finding && verdict.finding->worst && verdict.worst_output == i;
    const std::int64_t count = std::min(got.numel(), kMostRows);
    const std::int64_t first = std::clamp<std::int64_t>(
        has_worst ? verdict.worst_position - count / 2 : 0, 0, got.numel() - count);
    for (std::int64_t position = first; position < first + count; ++position) {
      text += format_row(label + to_string(coordinates_of(position, got.sizes)),
                         format_expected(expectation[i], position),
                         format_result(got.dtype, element_address(got, position)),
                         format_bound(expectation[i], position),
                         has_worst && position == verdict.worst_position);
    }
    if (count < got.numel()) text += fmt::format("  ... {} of {} shown\n", count, got.numel());
  }
  return text.empty() ? text : format_row("element", "expected", "got", "bound") + text;
}

}  // namespace assay::fuzz
