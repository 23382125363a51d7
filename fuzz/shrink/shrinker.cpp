#include "fuzz/shrink/shrinker.hpp"

#include <algorithm>

#include "fuzz/shrink/passes.hpp"
#include "harness/case/case_text.hpp"
#include "harness/edit/values.hpp"

namespace assay::fuzz {
namespace {

/// Larger inputs stay patterns, because each candidate would take too long to write out and read.
constexpr std::int64_t kMostLiterals = 150000;
constexpr std::int64_t kMostElementsFromFiles = 1 << 21;
/// Longer case strings are given as patterns if that is at all possible.
constexpr std::size_t kReadableLength = 1500;

}  // namespace

Case shrink(Case original, const StillFails& still_fails) {
  // A tensor in a file has one shape and one dtype, so its values are taken out of the file.
  if (std::ranges::any_of(original.inputs,
                          [](const Operand& input) { return input.values.file.has_value(); })) {
    if (input_elements(original) > kMostElementsFromFiles) return original;
    original = with_literals(original);
  }
  ShrinkState state(std::move(original), still_fails);
  state.until_stuck({simplify_patterns, shrink_structure});
  Case patterned = state.best();
  if (input_elements(patterned) > (has_plain_patterns(patterned) ? kFewElements : kMostLiterals)) {
    return patterned;
  }

  state.restate(with_literals(patterned));
  state.until_stuck({shrink_structure, simplify_literals, shrink_with_other_values});
  const Case& literal = state.best();
  const bool unreadable =
      to_string(literal).size() > std::max(kReadableLength, to_string(patterned).size());
  return unreadable && 2 * input_elements(literal) > input_elements(patterned) ? patterned
                                                                               : literal;
}

}  // namespace assay::fuzz
