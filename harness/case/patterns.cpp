#include "harness/case/patterns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/case/pattern_steps.hpp"
#include "harness/case/safetensors.hpp"
#include "harness/case/traverse.hpp"
#include "system/shared_memory.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

/// Each letter of a signature is one argument: s a seed, w a whole number, p a positive whole
/// number, f a finite number, x any number. A + repeats the last.
struct StepSyntax {
  std::string_view name;
  std::string_view signature;
  std::string_view usage;
  bool for_indices = false;
};

constexpr std::array kSteps{
    StepSyntax{"const", "x", "(VALUE)"},
    StepSyntax{"normal", "sff", "(SEED,MEAN,DEVIATION)"},
    StepSyntax{"uniform", "sff", "(SEED,LOW,HIGH)"},
    StepSyntax{"ints", "sww", "(SEED,LOW,HIGH)"},
    StepSyntax{"spread", "sww", "(SEED,LOW_EXPONENT,HIGH_EXPONENT)"},
    StepSyntax{"bits", "s", "(SEED)"},
    StepSyntax{"pick", "sx+", "(SEED,VALUE,...)"},
    StepSyntax{"ramp", "ff", "(START,STEP)"},
    StepSyntax{"add", "f", "(VALUE)"},
    StepSyntax{"shift", "spf", "(SEED,PERIOD,AMPLITUDE)"},
    StepSyntax{"sprinkle", "sfx", "(SEED,SHARE,VALUE)"},
    StepSyntax{"mask", "pwwx", "(PERIOD,BEGIN,END,VALUE)"},
    StepSyntax{"put", "wx", "(POSITION,VALUE)"},
    StepSyntax{"tile", "p", "(PERIOD)"},
    StepSyntax{"tail", "p", "(COUNT)"},
    StepSyntax{"index", "s", "(SEED)", true},
    StepSyntax{"zipf", "sf", "(SEED,ALPHA)", true},
    StepSyntax{"first", "sp", "(SEED,ROWS)", true},
    StepSyntax{"last", "sp", "(SEED,ROWS)", true},
    StepSyntax{"walk", "w", "(STEP)", true},
    StepSyntax{"even", "", "", true},
    StepSyntax{"ragged", "sfw", "(SEED,EMPTY_SHARE,SKEW)", true},
};

const StepSyntax& syntax_of(const PatternStep& step) {
  const auto* const found = std::ranges::find(kSteps, step.name, &StepSyntax::name);
  if (found != kSteps.end()) return *found;
  std::vector<std::string> names{"file", "forward"};
  for (const StepSyntax& syntax : kSteps) names.emplace_back(syntax.name);
  throw UsageError(unknown_name_message("pattern", step.name, names));
}

bool fits(char letter, double value) {
  const bool whole = std::abs(value) <= 0x1p53 && value == std::trunc(value);
  switch (letter) {
    case 's': return whole && value >= 0;
    case 'w': return whole;
    case 'p': return whole && value >= 1;
    case 'f': return std::isfinite(value);
    default: return true;
  }
}

bool in_range(const PatternStep& step) {
  const std::vector<double>& a = step.arguments;
  if (step.name == "ints") return a[1] <= a[2];
  if (step.name == "spread") return a[1] <= a[2] && a[1] >= -1100 && a[2] <= 1100;
  if (step.name == "zipf") return a[1] > 1;
  if (step.name == "ragged") return a[2] >= 0 && a[2] <= 64;
  return true;
}

void store(DType dtype, void* address, double value) { store_real(dtype, address, value); }
void store(DType dtype, void* address, std::int64_t value) { store_integer(dtype, address, value); }
void load(DType dtype, const void* address, double& value) { value = load_real(dtype, address); }
void load(DType dtype, const void* address, std::int64_t& value) {
  value = load_integer(dtype, address);
}

/// Repeats the first `period` elements over the rest.
void repeat(const OutputView& view, std::int64_t period) {
  const std::int64_t size = size_of(view.dtype);
  if (!view.is_contiguous()) {
    for (std::int64_t i = period; i < view.numel(); ++i) copy_element(view, i % period, view, i);
    return;
  }
  for (std::int64_t done = period; done < view.numel(); done *= 2) {
    std::memcpy(view.address(done), view.data, std::min(done, view.numel() - done) * size);
  }
}

/// Number is double for float dtypes and int64 for the rest.
template <class Number>
void fill_as(const Values& values, const std::vector<IndexRange>& ranges, const OutputView& view) {
  const auto tile = std::ranges::find(values.steps, "tile", &PatternStep::name);
  const std::int64_t count = tile == values.steps.end()
                                 ? view.numel()
                                 : std::min<std::int64_t>(view.numel(), tile->arguments[0]);
  std::vector<Stage<Number>> stages;
  for (auto step = values.steps.begin(); step != tile; ++step) {
    stages.push_back(make_stage<Number>(*step, ranges, view.numel()));
  }

  constexpr std::int64_t kChunk = 256;
  std::array<Number, kChunk> buffer;
  Cursor<void> cursor(view);
  for (std::int64_t first = 0; first < count; first += kChunk) {
    const std::span<Number> chunk(buffer.data(), std::min(kChunk, count - first));
    std::ranges::fill(chunk, 0);
    for (std::size_t i = 0; values.literals && i < chunk.size(); ++i) {
      load(view.dtype, &(*values.literals)[(first + i) * size_of(view.dtype)], chunk[i]);
    }
    for (std::size_t i = 0; values.file && i < chunk.size(); ++i) {
      load(view.dtype, element_address(view, first + i), chunk[i]);
    }
    for (const Stage<Number>& stage : stages) stage(first, chunk);
    for (const Number value : chunk) {
      store(view.dtype, cursor.address(), value);
      cursor.advance();
    }
  }

  if (tile == values.steps.end()) return;
  repeat(view, count);
  for (auto put = tile + 1; put != values.steps.end(); ++put) {
    store(view.dtype, element_address(view, wrap_position(put->arguments[0], view.numel())),
          to_number<Number>(put->arguments[1]));
  }
}

bool ends_in_tail(const Values& values) {
  return !values.steps.empty() && values.steps.back().name == "tail";
}

void fill_tail(Values values, const std::vector<IndexRange>& ranges, const OutputView& view) {
  const std::int64_t zeros = leading_zeros(values, view.numel()), size = size_of(view.dtype);
  values.steps.pop_back();
  std::vector<std::byte> tail((view.numel() - zeros) * size);
  fill(values, ranges, contiguous_view(tail.data(), view.dtype, {view.numel() - zeros}));
  if (view.is_contiguous()) {
    zero_lazily(view.data, zeros * size);
    std::ranges::copy(tail, static_cast<std::byte*>(view.address(zeros)));
    return;
  }
  std::int64_t at = -zeros * size;
  for_each_element(view, [&](void* element) {
    at < 0 ? std::memset(element, 0, size) : std::memcpy(element, &tail[at], size);
    at += size;
  });
}

}  // namespace

std::int64_t leading_zeros(const Values& values, std::int64_t numel) {
  if (!ends_in_tail(values)) return 0;
  return std::max<std::int64_t>(numel - to_number<std::int64_t>(values.steps.back().arguments[0]),
                                0);
}

void check_step(const PatternStep& step) {
  const StepSyntax& syntax = syntax_of(step);
  const bool repeats = syntax.signature.ends_with('+');
  const std::size_t required = syntax.signature.size() - (repeats ? 1 : 0);
  bool valid = repeats ? step.arguments.size() >= required : step.arguments.size() == required;
  for (std::size_t i = 0; valid && i < required; ++i) {
    valid = fits(syntax.signature[i], step.arguments[i]);
  }
  if (!valid || !in_range(step)) {
    throw UsageError(fmt::format("the arguments do not fit {}{}; docs/cases.md gives their ranges",
                                 syntax.name, syntax.usage));
  }
}

bool has_seed(const PatternStep& step) { return syntax_of(step).signature.starts_with('s'); }

bool needs_index_ranges(const PatternStep& step) { return syntax_of(step).for_indices; }

void fill(const Values& values, const std::vector<IndexRange>& ranges, const OutputView& view) {
  if (view.numel() == 0) return;
  if (ends_in_tail(values)) return fill_tail(values, ranges, view);
  if (values.file) {
    read_safetensor(values.file->path, values.file->key, view);
    if (values.steps.empty()) return;
  }
  if (is_float(view.dtype)) {
    fill_as<double>(values, ranges, view);
  } else {
    fill_as<std::int64_t>(values, ranges, view);
  }
}

}  // namespace assay
