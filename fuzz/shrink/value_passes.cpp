#include <cmath>

#include "assay/elements.hpp"
#include "fuzz/shrink/features.hpp"
#include "fuzz/shrink/passes.hpp"
#include "harness/case/case_text.hpp"
#include "harness/edit/values.hpp"

namespace assay::fuzz {
namespace {

/// 0 for the simplest value. Shrinking only lowers this number, so it terminates.
int complexity(double value) {
  if (value == 0 && !std::signbit(value)) return 0;
  if (value == 1) return 1;
  return std::abs(value) < 10 && value == std::round(value) ? 2 : 3;
}

void simplify_run(ShrinkState& state, std::size_t input, std::int64_t begin, std::int64_t end) {
  using Rule = double (*)(double);
  static constexpr std::array<Rule, 4> kRules{
      [](double) { return 0.0; }, [](double) { return 1.0; },
      [](double x) { return std::copysign(1.0, x); }, [](double x) { return std::round(x); }};
  for (const Rule rule : kRules) {
    state.attempt([&](Case& target) {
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

}  // namespace

void simplify_patterns(ShrinkState& state) {
  for (std::size_t i = 0; i < state.best().inputs.size(); ++i) {
    const auto steps = [i](auto& target) -> auto& { return target.inputs[i].values.steps; };
    for (std::ptrdiff_t s = std::ssize(steps(state.best())) - 1; s >= 0; --s) {
      state.attempt([&](Case& target) { steps(target).erase(steps(target).begin() + s); });
    }
    const auto plain = holds_indices(state.best(), i)
                           ? std::vector<PatternStep>{{"walk", {1}}, {"walk", {-1}}, {"even", {}}}
                           : std::vector<PatternStep>{{"const", {1}}, {"ramp", {0, 1}}};
    for (const PatternStep& step : plain) {
      if (steps(state.best()).empty() || !has_seed(steps(state.best()).front())) break;
      state.attempt([&](Case& target) { steps(target).front() = step; });
    }
  }
}

void simplify_literals(ShrinkState& state) {
  for (std::size_t i = 0; i < state.best().inputs.size(); ++i) {
    if (!state.best().inputs[i].values.literals) continue;
    const std::int64_t count = state.best().inputs[i].numel();
    const std::int64_t most_runs = input_elements(state.best()) > 10 * kFewElements ? 2 : kMostRuns;
    for (std::int64_t run = 2 * floor_to_power_of_two(count); run > 0 && count <= most_runs * run;
         run /= 2) {
      for (std::int64_t begin = 0; begin < count; begin += run) {
        simplify_run(state, i, begin, std::min(begin + run, count));
      }
    }
  }
}

void shrink_with_other_values(ShrinkState& state) {
  constexpr int kDraws = 8;
  if (input_elements(state.best()) > kFewElements) return;
  std::vector<Edit> edits = feature_removals(state.best());
  for (const Axis& axis : state.best().op->axes(state.best())) {
    for (const std::int64_t kept : {std::int64_t{1}, axis.extent / 2, axis.extent - 1}) {
      if (kept <= 0 || kept >= axis.extent) continue;
      edits.emplace_back([=](Case& target) { axis.erase(target, kept, axis.extent); });
    }
  }
  for (const Edit& edit : edits) {
    Case edited = state.best();
    edit(edited);
    if (to_string(edited) == to_string(state.best())) continue;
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
      if (state.attempt(redraw)) return;
    }
  }
}

}  // namespace assay::fuzz
