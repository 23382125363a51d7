#include "fuzz/search/trait_ranges.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/known/traits.hpp"

namespace assay::fuzz {
namespace {

/// As in a known failure's condition, a trait that a case lacks counts as 0.
std::int64_t value_of(const Traits& traits, const std::string& name) {
  const auto found = traits.find(name);
  return found == traits.end() ? 0 : found->second;
}

}  // namespace

Traits extent_traits_of(const Case& test_case) {
  const Op& op = *test_case.op;
  Traits traits;
  // These ops read only the case for their traits. Others need values, which only a worker has.
  if (test_case.expect_error ||
      (!op.has_signature && std::ranges::count(op.trait_names(), "length") == 0))
    return traits;
  try {
    op.add_traits({.test_case = &test_case}, traits);
  } catch (const InvalidArgument&) {
    return {};
  }
  return traits;
}

void TraitRanges::add(const Case& test_case, const Outcome& outcome) {
  TraitRanges one;
  one.is_empty_ = false;
  one.least_ = layout_traits_of(test_case);
  for (const auto& [name, value] : extent_traits_of(test_case)) one.least_[name] = value;
  one.least_["nonfinite"] = outcome.has_nonfinite ? 1 : 0;
  if (test_case.expect_error) one.least_["invalid"] = one.least_["invalid." + outcome.validity] = 1;
  one.greatest_ = one.least_;
  add(one);
}

void TraitRanges::add(const TraitRanges& other) {
  if (other.is_empty_) return;
  if (is_empty_) *this = other;
  for (const auto& [name, value] : other.least_) least_.try_emplace(name);
  for (auto& [name, value] : least_) {
    value = std::min(value, value_of(other.least_, name));
    greatest_[name] = std::max(greatest_[name], value_of(other.greatest_, name));
  }
}

std::optional<std::string> TraitRanges::condition_on(const NeededTrait& trait) const {
  const std::int64_t least = value_of(least_, trait.name);
  if (trait.kind == NeededTrait::Kind::Option && least != trait.usual &&
      least == value_of(greatest_, trait.name))
    return fmt::format("{} == {}", trait.name, least);
  if (least <= trait.usual) return std::nullopt;
  if (trait.kind == NeededTrait::Kind::Flag) return trait.name;
  const std::int64_t first = trait.kind == NeededTrait::Kind::Size ? least : trait.usual + 1;
  return fmt::format("{} >= {}", trait.name, first);
}

}  // namespace assay::fuzz
