#include "harness/limits/case_filter.hpp"

#include <algorithm>

#include "harness/known/traits.hpp"
#include "harness/limits/expression_parser.hpp"
#include "system/suggestions.hpp"

namespace assay {

Range range_of(const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return Range::of(*flag ? 1 : 0);
  if (const auto* whole = std::get_if<std::int64_t>(&value))
    return Range::of(static_cast<double>(*whole));
  if (const auto* real = std::get_if<double>(&value)) return Range::of(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return Range::of(number_of_text(*text));
  return {};
}

Expression resolve_quoted(const Schema& op, const std::string& quoted, const SourceReader& in,
                          std::size_t column) {
  const std::string text = quoted.substr(1, quoted.size() - 2);
  std::vector<std::string> choices;
  for (const Parameter& parameter : op.parameters) {
    choices.insert(choices.end(), parameter.choices.begin(), parameter.choices.end());
  }
  if (choices.empty()) in.fail_at(column, op.name + " has no str option");
  if (std::ranges::count(choices, text) == 0) {
    in.fail_at(column, unknown_name_message("value of a str option", text, choices));
  }
  return Expression::constant(number_of_text(text));
}

CaseFilter::CaseFilter(std::string text, const Op& op) : text_(std::move(text)) {
  std::vector<std::string> known = trait_names(op);
  for (const Parameter& parameter : op.parameters) {
    if (parameter.kind == ParameterKind::String || parameter.kind == ParameterKind::Float) {
      known.push_back(parameter.name);
    }
  }
  SourceReader in("--where", text_);
  condition_ = parse_condition(in, [&](const std::string& name, std::size_t column) {
    if (name.starts_with('"')) return resolve_quoted(op, name, in, column);
    if (std::ranges::count(known, name) == 0) {
      in.fail_at(column, unknown_name_message("trait of " + op.name, name, known));
    }
    names_.push_back(name);
    return Expression::named(static_cast<int>(names_.size()) - 1);
  });
}

Range CaseFilter::evaluate(const Case& test_case, const Traits& traits, bool are_all) const {
  std::vector<Range> values;
  for (const std::string& name : names_) {
    const auto option = std::ranges::find(test_case.options, name, &Option::name);
    if (option != test_case.options.end()) {
      values.push_back(range_of(option->value));
    } else if (const auto trait = traits.find(name); trait != traits.end()) {
      values.push_back(Range::of(static_cast<double>(trait->second)));
    } else {
      values.push_back(are_all ? Range::of(0) : Range{});
    }
  }
  return condition_.evaluate(values);
}

Range CaseFilter::judge_layout(const Case& test_case) const {
  return evaluate(test_case, layout_traits_of(test_case), false);
}

bool CaseFilter::admits(const Call& call) const {
  return evaluate(*call.test_case, traits_of(call), true).is_true();
}

const CaseFilter* Where::filter_for(const Op& op) const {
  if (text_.empty()) return nullptr;
  const auto [entry, is_new] = filters_.try_emplace(&op);
  try {
    if (is_new) entry->second.emplace(text_, op);
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): check_for reports it.
  }
  return entry->second ? &*entry->second : nullptr;
}

void Where::check_for(const std::vector<const Op*>& ops) const {
  if (text_.empty() || ops.empty()) return;
  if (std::ranges::none_of(ops, [&](const Op* op) { return filter_for(*op) != nullptr; })) {
    filters_[ops.front()].emplace(text_, *ops.front());
  }
}

std::optional<std::string> Where::why_outside(const Call& call) const {
  const Op& op = *call.test_case->op;
  if (!call.test_case->expect_error) {
    if (auto reason = op.why_outside_limits(call)) return reason;
  }
  if (text_.empty() || (filter_for(op) != nullptr && filter_for(op)->admits(call)))
    return std::nullopt;
  return "the case does not meet --where";
}

}  // namespace assay
