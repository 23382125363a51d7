#include <fmt/format.h>

#include <algorithm>

#include "harness/case/case_text.hpp"
#include "harness/case/scanner.hpp"
#include "harness/known/known_failures.hpp"
#include "harness/known/traits.hpp"
#include "system/files.hpp"
#include "system/suggestions.hpp"
#include "system/toml.hpp"
#include "system/usage_error.hpp"

// Reads known-failure lists.
namespace assay {
namespace {

constexpr std::int64_t kFormatVersion = 1;

void check_keys(const toml::table& table, const std::vector<std::string>& allowed) {
  for (const auto& [key, value] : table) {
    if (std::ranges::find(allowed, key.str()) == allowed.end()) {
      throw UsageError(unknown_name_message("key", key.str(), allowed));
    }
  }
}

/// The value of `key`, which may be a string or a list of them.
std::vector<std::string> strings_at(const toml::table& entry, std::string_view key, bool required) {
  std::vector<std::string> strings;
  const auto add = [&](const toml::node& node) {
    if (!node.is_string()) throw UsageError(fmt::format("'{}' must be text in quotes", key));
    strings.push_back(node.as_string()->get());
  };
  if (const toml::array* list = entry[key].as_array()) {
    std::ranges::for_each(*list, add);
  } else if (const toml::node* node = entry.get(key)) {
    add(*node);
  }
  if (required && (strings.empty() || strings.front().empty())) {
    throw UsageError(fmt::format("the entry needs '{}'", key));
  }
  return strings;
}

std::string string_at(const toml::table& entry, std::string_view key, bool required) {
  if (entry[key].is_array()) throw UsageError(fmt::format("'{}' takes one value, not a list", key));
  const auto strings = strings_at(entry, key, required);
  return strings.empty() ? "" : strings.front();
}

FailureKind find_kind(const std::string& name) {
  if (const auto kind = parse_failure_kind(name)) return *kind;
  throw UsageError(
      unknown_name_message("kind", name, {kFailureKindNames.begin(), kFailureKindNames.end()}));
}

/// "TRAIT", "not TRAIT", or "TRAIT COMPARISON NUMBER".
Condition parse_condition(std::string_view text) {
  const bool negated = text.starts_with("not ");
  Scanner in(text.substr(negated ? 4 : 0));
  const auto token = [&](auto predicate) {
    in.skip_spaces();
    return std::string(in.take_while(predicate));
  };
  const std::string trait =
      token([](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; });
  const std::string comparison =
      token([](char c) { return std::string_view("<>=!").find(c) != std::string_view::npos; });
  if (comparison.empty() && in.at_end()) return {trait, negated ? "==" : "!=", 0};

  const std::string number = token([](unsigned char c) { return std::isdigit(c) || c == '-'; });
  in.skip_spaces();
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  static constexpr std::array<std::string_view, 6> kComparisons{"==", "!=", "<", "<=", ">", ">="};
  if (negated || !in.at_end() || error != std::errc() || end != number.data() + number.size() ||
      std::ranges::find(kComparisons, comparison) == kComparisons.end()) {
    throw UsageError(fmt::format(
        "the condition '{}' should be like 'length >= 100', 'last_dim' or 'not last_dim'", text));
  }
  return {trait, comparison, value};
}

KnownFailure parse_entry(const toml::table& table, bool is_shipped, const OpSet& ops) {
  check_keys(table, {"kernel", "op", "dtype", "kind", "when", "reason", "example"});
  KnownFailure entry{.kernel = string_at(table, "kernel", true),
                     .ops = strings_at(table, "op", true),
                     .reason = string_at(table, "reason", true),
                     .is_shipped = is_shipped};
  // A shipped entry is about the shipped op, and not about a user's op of the same name.
  const auto is_hidden = [&](const std::string& op) { return is_shipped && ops.is_hidden(op); };
  std::erase_if(entry.ops, is_hidden);
  std::ranges::transform(strings_at(table, "dtype", false), std::back_inserter(entry.dtypes),
                         find_dtype);
  std::ranges::transform(strings_at(table, "kind", true), std::back_inserter(entry.kinds),
                         find_kind);
  std::ranges::transform(strings_at(table, "when", false), std::back_inserter(entry.conditions),
                         parse_condition);
  for (const std::string& op : entry.ops) {
    const std::vector<std::string> names = trait_names(ops.find(op));
    for (const Condition& condition : entry.conditions) {
      if (std::ranges::find(names, condition.trait) == names.end()) {
        throw UsageError(unknown_name_message("trait of " + op, condition.trait, names));
      }
    }
  }
  const std::string example = string_at(table, "example", false);
  if (!example.empty() && !is_hidden(example.substr(0, example.find(' ')))) {
    entry.example = parse_case(example, ops);
    if (!entry.concerns(entry.kernel, *entry.example)) {
      throw UsageError("the example's op or dtype is not among the entry's");
    }
  }
  return entry;
}

void parse_list(std::string_view text, const std::string& name, bool is_shipped, const OpSet& ops,
                KnownFailures& known) {
  std::string place = name;
  try {
    const toml::table file = parse_toml(text);
    check_format_version(file, kFormatVersion);
    check_keys(file, {"version", "known"});
    if (!file.contains("known")) return;
    if (!file["known"].is_array_of_tables())
      throw UsageError("each entry must start with [[known]]");
    for (const toml::node& node : *file["known"].as_array()) {
      place = fmt::format("{}:{}", name, node.source().begin.line);
      known.push_back(parse_entry(*node.as_table(), is_shipped, ops));
      known.back().source = place;
    }
  } catch (const toml::parse_error& error) {
    throw UsageError(
        fmt::format("{}:{}: {}", name, error.source().begin.line, error.description()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", place, error.what()));
  }
}

}  // namespace

KnownFailures load_known_failures(const std::vector<std::string>& files, const Registry& registry) {
  KnownFailures known;
  if (std::ranges::find(files, "none") == files.end()) {
    for (const Backend& backend : registry.backends.all()) {
      const ShippedList& list = backend.known_failures;
      if (!list.text.empty())
        parse_list(list.text, std::string(list.name), true, registry.ops, known);
    }
  }
  for (const std::string& file : files) {
    if (file != "none") parse_list(read_text_file(file), file, false, registry.ops, known);
  }
  return known;
}

}  // namespace assay
