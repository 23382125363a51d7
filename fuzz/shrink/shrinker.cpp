#include "fuzz/shrink/shrinker.hpp"

#include <rapidcheck/shrink/Shrink.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "fuzz/edit/layout.hpp"
#include "fuzz/generate/invalid.hpp"
#include "fuzz/ops/strategy.hpp"
#include "fuzz/shrink/features.hpp"
#include "fuzz/trial/examiner.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/traverse.hpp"

namespace assay::fuzz {
namespace {

/// Larger inputs stay patterns, because each candidate would take too long to write out and read.
constexpr std::int64_t kMostLiterals = 150000;
/// Up to this size an attempt costs next to nothing.
constexpr std::int64_t kFewElements = 300;
/// Longer case strings are given as patterns if that is at all possible.
constexpr std::size_t kReadableLength = 1500;
/// Runs of each length that are tried along an axis, or among an input's values.
constexpr std::int64_t kMostRuns = 16;

std::int64_t input_elements(const Case& spec) {
  std::int64_t elements = 0;
  for (const Operand& input : spec.inputs) elements += input.numel();
  return elements;
}

bool has_literals(const Case& spec) {
  return std::ranges::any_of(spec.inputs,
                             [](const Operand& o) { return o.values.literals.has_value(); });
}

/// Whether no value stands out, so that it cannot matter which positions are erased.
bool has_plain_patterns(const Case& spec) {
  return std::ranges::all_of(spec.inputs, [](const Operand& input) {
    const Values& values = input.values;
    return !values.literals &&
           (values.steps.empty() || (values.steps.size() == 1 && !has_seed(values.steps.front())));
  });
}

std::int64_t floor_to_power_of_two(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0))));
}

/// 0 for the plainest value. Values only ever change to plainer ones, so shrinking ends.
int complexity(double value) {
  if (value == 0 && !std::signbit(value)) return 0;
  if (value == 1) return 1;
  return std::abs(value) < 10 && value == std::round(value) ? 2 : 3;
}

std::vector<Edit> feature_removals(const Case& spec) {
  std::vector<Edit> edits;
  for (Feature& feature : removable_features(spec)) edits.push_back(std::move(feature.remove));
  return edits;
}

class Shrinker {
 public:
  Shrinker(Case original, const StillFails& still_fails)
      : best_(std::move(original)), still_fails_(still_fails) {
    tried_.insert(std::hash<std::string>()(to_string(best_)));
  }

  Case run() {
    until_stuck([&] { simplify_patterns(), shrink_structure(); });
    if (input_elements(best_) > (has_plain_patterns(best_) ? kFewElements : kMostLiterals))
      return best_;

    const Case patterned = best_;
    // The same case in other words, so it needs no run.
    best_ = with_literals(best_);
    until_stuck([&] { shrink_structure(), simplify_literals(), shrink_with_other_values(); });
    const bool unreadable =
        to_string(best_).size() > std::max(kReadableLength, to_string(patterned).size());
    return unreadable && 2 * input_elements(best_) > input_elements(patterned) ? patterned : best_;
  }

 private:
  template <class Step>
  void until_stuck(Step step) {
    std::int64_t before = 0;
    do {
      before = accepted_;
      step();
    } while (accepted_ != before && !out_of_time_);
  }

  bool accept_if_failing(Case candidate) {
    if (out_of_time_ ||
        refit_outputs(candidate) == (candidate.expect_error && !broken_by_values_)) {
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

  bool attempt(const Edit& edit) {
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

  /// Tries the edits that `list(best_)` gives, which may differ after each one that is accepted.
  template <class List>
  void attempt_each(List list) {
    std::vector<Edit> edits = list(best_);
    for (std::size_t i = 0; i < edits.size();) {
      if (attempt(edits[i])) {
        edits = list(best_);
      } else {
        ++i;
      }
    }
  }

  void shrink_structure() {
    const Strategy& strategy = strategy_for(*best_.op);
    for (std::size_t axis = 0; !out_of_time_ && axis < strategy.axes(best_).size(); ++axis) {
      shrink_axis(strategy, axis);
    }
    if (strategy.simplifications) attempt_each(strategy.simplifications);
    attempt_each(feature_removals);
    for (std::size_t i = 0; i < best_.operand_count(); ++i) shrink_layout(i);
  }

  void shrink_axis(const Strategy& strategy, std::size_t index) {
    Axis axis = strategy.axes(best_)[index];
    const auto erase = [&](std::int64_t begin, std::int64_t end) {
      if (begin >= end || !attempt([&](Case& target) { axis.erase(target, begin, end); }))
        return false;
      axis = strategy.axes(best_)[index];
      return true;
    };
    // Most failures need only a few positions, which spares a search from the top.
    for (std::int64_t keep = 0; keep <= 3 && !erase(keep, axis.extent); ++keep) {
    }
    // Powers of two keep the extent's remainder by any smaller tile size.
    for (std::int64_t run = floor_to_power_of_two(axis.extent); run > 0 && !out_of_time_;
         run /= 2) {
      while (run <= axis.extent && erase(axis.extent - run, axis.extent)) {
      }
      if (axis.extent > kFewElements && has_plain_patterns(best_)) continue;
      const std::int64_t starts =
          has_literals(best_) && axis.extent <= kMostRuns * run ? kMostRuns : 1;
      for (std::int64_t start = 0; start < starts && (start + 1) * run < axis.extent;) {
        if (!erase(start * run, (start + 1) * run)) ++start;
      }
    }
  }

  void shrink_layout(std::size_t i) {
    const std::int64_t size = size_of(best_.operand(i).dtype);
    if (best_.operand(i).byte_offset > size) {
      attempt([&](Case& target) { target.operand(i).byte_offset = static_cast<int>(size); });
    }
    for (int d = 0; d < best_.operand(i).sizes.size(); ++d) {
      const Operand operand = best_.operand(i);
      if (operand.strides == contiguous_strides(operand.sizes) || operand.strides[d] > 4096)
        continue;
      auto strides = rc::shrink::towards<std::int64_t>(operand.strides[d], 1);
      while (const auto stride = strides.next()) {
        Operand narrower = operand;
        narrower.strides[d] = *stride;
        if (*stride < operand.strides[d] && !may_overlap(narrower) &&
            attempt([&](Case& target) { target.operand(i) = narrower; })) {
          break;
        }
      }
    }
  }

  /// Drops steps, and tries plain ones that a PyTorch snippet can state in a line.
  void simplify_patterns() {
    for (std::size_t i = 0; i < best_.inputs.size(); ++i) {
      const auto steps = [i](Case& target) -> auto& { return target.inputs[i].values.steps; };
      for (std::ptrdiff_t s = std::ssize(steps(best_)) - 1; s >= 0; --s) {
        attempt([&](Case& target) { steps(target).erase(steps(target).begin() + s); });
      }
      const auto plain = holds_indices(best_, i)
                             ? std::vector<Step>{{"walk", {1}}, {"walk", {-1}}, {"even", {}}}
                             : std::vector<Step>{{"const", {1}}, {"ramp", {0, 1}}};
      for (const Step& step : plain) {
        if (steps(best_).empty() || !has_seed(steps(best_).front())) break;
        attempt([&](Case& target) { steps(target).front() = step; });
      }
    }
  }

  /// A rounding fault shows on some values and not on others, so a smaller case may need new ones.
  void shrink_with_other_values() {
    constexpr int kDraws = 8;
    if (input_elements(best_) > kFewElements) return;
    std::vector<Edit> edits = feature_removals(best_);
    for (const Axis& axis : strategy_for(*best_.op).axes(best_)) {
      for (const std::int64_t kept : {std::int64_t{1}, axis.extent / 2, axis.extent - 1}) {
        if (kept <= 0 || kept >= axis.extent) continue;
        edits.emplace_back([=](Case& target) { axis.erase(target, kept, axis.extent); });
      }
    }
    for (const Edit& edit : edits) {
      Case edited = best_;
      edit(edited);
      if (to_string(edited) == to_string(best_)) continue;
      for (int seed = 0; seed < kDraws; ++seed) {
        const auto redraw = [&](Case& target) {
          edit(target);
          for (std::size_t i = 0; i < target.inputs.size(); ++i) {
            Values& values = target.inputs[i].values;
            if (holds_indices(target, i) || !values.literals) continue;
            values.steps = {{"normal", {static_cast<double>(seed + kDraws * i), 0, 3}}};
          }
          target = with_literals(target);
        };
        if (attempt(redraw)) return;
      }
    }
  }

  void simplify_literals() {
    for (std::size_t i = 0; i < best_.inputs.size(); ++i) {
      if (!best_.inputs[i].values.literals) continue;
      const std::int64_t count = best_.inputs[i].numel();
      const std::int64_t most_runs = input_elements(best_) > 10 * kFewElements ? 2 : kMostRuns;
      for (std::int64_t run = 2 * floor_to_power_of_two(count); run > 0 && count <= most_runs * run;
           run /= 2) {
        for (std::int64_t begin = 0; begin < count; begin += run) {
          simplify_run(i, begin, std::min(begin + run, count));
        }
      }
    }
  }

  void simplify_run(std::size_t input, std::int64_t begin, std::int64_t end) {
    using Rule = double (*)(double);
    static constexpr std::array<Rule, 4> kRules{
        [](double) { return 0.0; }, [](double) { return 1.0; },
        [](double x) { return std::copysign(1.0, x); }, [](double x) { return std::round(x); }};
    for (const Rule rule : kRules) {
      attempt([&](Case& target) {
        Operand& operand = target.inputs[input];
        for (std::int64_t at = begin; at < end; ++at) {
          void* const element = &(*operand.values.literals)[at * size_of(operand.dtype)];
          const double old = load_real(operand.dtype, element);
          const double value = rule(old);
          if (is_float(operand.dtype) &&
              (complexity(value) < complexity(old) || rule == kRules.back())) {
            store_real(operand.dtype, element, value);
          } else if (complexity(value) < complexity(old)) {
            store_integer(operand.dtype, element, static_cast<std::int64_t>(value));
          }
        }
      });
    }
  }

  Case best_;
  const StillFails& still_fails_;
  /// The case is invalid through an index or offset, and its shapes agree.
  bool broken_by_values_ = [&] {
    Case copy = best_;
    return refit_outputs(copy);
  }();
  std::unordered_set<std::size_t> tried_;
  std::int64_t accepted_ = 0;
  bool out_of_time_ = false;
};

}  // namespace

Case shrink(Case original, const StillFails& still_fails) {
  return Shrinker(std::move(original), still_fails).run();
}

Case with_literals(const Case& spec) {
  Case inputs_only = spec;
  inputs_only.outputs.clear();
  for (Operand& input : inputs_only.inputs) input.values.forward = false;
  // Kept, because mapping guarded buffers costs more than filling small ones.
  static Workspace workspace;
  const Call& call = workspace.load(inputs_only);

  Case literal = spec;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    Values& values = literal.inputs[i].values;
    if (values.forward && values.steps.empty() && !values.literals) continue;
    values = {.literals = dense_bytes(call.inputs[i]), .forward = values.forward};
  }
  return literal;
}

}  // namespace assay::fuzz
