#include "harness/known/known_failures.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/known/traits.hpp"

namespace assay {
namespace {

bool matches_pattern(std::string_view pattern, std::string_view text) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  for (std::size_t rest = star; rest <= text.size(); ++rest) {
    if (matches_pattern(pattern.substr(star + 1), text.substr(rest))) return true;
  }
  return false;
}

/// A trait that the case lacks, such as the rank of an absent tensor, counts as 0.
bool holds(const Condition& condition, const Traits& traits) {
  const auto found = traits.find(condition.trait);
  const std::int64_t trait = found == traits.end() ? 0 : found->second;
  const std::string& comparison = condition.comparison;
  if (comparison == "!=") return trait != condition.value;
  if (trait == condition.value) return comparison.ends_with('=');
  return comparison.starts_with(trait < condition.value ? '<' : '>');
}

}  // namespace

bool KnownFailure::names_kernel(std::string_view kernel_spec) const {
  return matches_pattern(kernel, kernel_spec);
}

bool KnownFailure::concerns(std::string_view kernel_spec, const Case& test_case) const {
  const auto is_listed = [&](const Operand& input) {
    // The members of a list may differ in dtype.
    return input.name == test_case.inputs.front().name &&
           std::ranges::find(dtypes, input.dtype) != dtypes.end();
  };
  // A declared op's first input need not have the case's dtype: it may hold indices.
  return names_kernel(kernel_spec) && std::ranges::find(ops, test_case.op->name) != ops.end() &&
         (dtypes.empty() || std::ranges::find(dtypes, test_case.dtype()) != dtypes.end() ||
          std::ranges::any_of(test_case.inputs, is_listed));
}

bool KnownFailure::conditions_hold(const Traits& traits) const {
  return std::ranges::all_of(conditions, [&](const Condition& c) { return holds(c, traits); });
}

bool KnownFailure::has_kind(FailureKind kind) const {
  return std::ranges::find(kinds, kind) != kinds.end();
}

std::string KnownFailure::summary() const {
  std::vector<std::string_view> dtype_names;
  std::vector<std::string_view> kind_names;
  std::vector<std::string> tests;
  for (const DType dtype : dtypes) dtype_names.push_back(name_of(dtype));
  for (const FailureKind kind : kinds) kind_names.push_back(name_of(kind));
  for (const Condition& c : conditions) {
    const bool is_flag = c.value == 0 && (c.comparison == "!=" || c.comparison == "==");
    tests.push_back(is_flag ? (c.comparison == "==" ? "not " : "") + c.trait
                            : fmt::format("{} {} {}", c.trait, c.comparison, c.value));
  }
  std::string text = fmt::format("{}", fmt::join(ops, ", "));
  if (!dtypes.empty()) text += fmt::format(" in {}", fmt::join(dtype_names, ", "));
  text += fmt::format(": {}", fmt::join(kind_names, ", "));
  return tests.empty() ? text : fmt::format("{} when {}", text, fmt::join(tests, " and "));
}

const KnownFailure* find_known(const KnownFailures& known, std::string_view kernel_spec,
                               const Call& call, FailureKind kind) {
  const auto found = std::ranges::find_if(known, [&](const KnownFailure& entry) {
    return entry.has_kind(kind) && entry.concerns(kernel_spec, *call.test_case) &&
           entry.conditions_hold(traits_of(call));
  });
  return found == known.end() ? nullptr : &*found;
}

}  // namespace assay
