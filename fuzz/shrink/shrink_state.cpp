#include "fuzz/shrink/shrink_state.hpp"

#include "fuzz/generate/invalid.hpp"
#include "harness/case/case_text.hpp"
#include "harness/edit/layout.hpp"

namespace assay::fuzz {

ShrinkState::ShrinkState(Case original, const StillFails& still_fails)
    : best_(original), still_fails_(still_fails), broken_by_values_(refit_outputs(original)) {
  tried_.insert(std::hash<std::string>()(to_string(best_)));
}

bool ShrinkState::accept_if_failing(Case candidate) {
  if (out_of_time_ || refit_outputs(candidate) == (candidate.expect_error && !broken_by_values_)) {
    return false;
  }
  if (candidate.expect_error && !has_work(candidate)) return false;
  if (!tried_.insert(std::hash<std::string>()(to_string(candidate))).second) return false;
  const std::optional<bool> fails = still_fails_(candidate);
  out_of_time_ = !fails.has_value();
  if (!fails.value_or(false)) return false;
  best_ = std::move(candidate);
  ++accepted_;
  return true;
}

bool ShrinkState::attempt(const Edit& edit) {
  if (out_of_time_) return false;
  Case candidate = best_;
  edit(candidate);
  if (accept_if_failing(candidate)) return true;
  // A read past the end shows only while the operand ends at its guard page.
  refit_outputs(candidate);
  if (candidate.operand_count() != best_.operand_count()) return false;
  for (std::size_t i = 0; i < best_.operand_count(); ++i) {
    const Operand& old = best_.operand(i);
    Operand& operand = candidate.operand(i);
    if (old.byte_offset != 0 && old.byte_offset == operand.byte_offset &&
        old.byte_offset == offset_ending_on_boundary(old)) {
      operand.byte_offset = offset_ending_on_boundary(operand);
    }
  }
  return accept_if_failing(std::move(candidate));
}

void ShrinkState::attempt_each(std::vector<Edit> (*list)(const Case&)) {
  std::vector<Edit> edits = list(best_);
  for (std::size_t i = 0; i < edits.size();) {
    if (attempt(edits[i])) {
      edits = list(best_);
    } else {
      ++i;
    }
  }
}

void ShrinkState::until_stuck(std::initializer_list<void (*)(ShrinkState&)> passes) {
  std::int64_t before = 0;
  do {
    before = accepted_;
    for (const auto pass : passes) pass(*this);
  } while (accepted_ != before && !out_of_time_);
}

}  // namespace assay::fuzz
