#include "ops/intervals/evaluate.hpp"

#include "ops/intervals/interpreter.hpp"
#include "ops/intervals/rule.hpp"
#include "ops/intervals/sum_trees.hpp"

namespace assay::intervals {
namespace {

/// A radius above this share of an element's size plus the output's rms is of no use.
constexpr double kTooWide = 0.125;
constexpr int kSamples = 16;
/// Sampling stops after this many runs if no element is likely to gain from it.
constexpr int kTrialSamples = 2;
/// The sampled radius, in units of the rms of the runs' errors.
constexpr double kSampledRadius = 8;
/// The most elements that one sampling run may compute. A product counts 1/64 for each term.
constexpr std::int64_t kSamplingBudget = std::int64_t{1} << 24;

struct Output {
  Output(const Array& array, const ElementType& type)
      : is_float(type.is_float()),
        resolution(is_float ? std::ldexp(1, type.min_exponent) : 1),
        proof(array.count(), Proof::Proved) {
    for (std::vector<double>* numbers : {&value, &low, &high}) {
      numbers->reserve(array.count());
      prefer_huge_pages(numbers->data(), array.count() * sizeof(double));
    }
    double finite = 0;
    array.for_each([&](const Interval& x) {
      value.push_back(x.value);
      low.push_back(x.low);
      high.push_back(x.high);
      if (!std::isfinite(x.value)) return;
      rms += x.value * x.value;
      ++finite;
    });
    rms = std::sqrt(rms / std::max(finite, 1.0));
    const bool has_choices = array.buffer->choices != nullptr;
    for (std::size_t i = 0; i < value.size(); ++i) {
      const Interval x{value[i], low[i], high[i]};
      // Such an element can only round to infinity.
      const bool overflows = is_float && (x.low > type.largest || x.high < -type.largest);
      if (x.is_nan() || x.is_point() || overflows) continue;
      if (x.is_finite() && (has_choices || is_useful(i, x.radius()))) continue;
      proof[i] = Proof::Unproven;
      if (is_float && std::isfinite(x.value)) too_wide.push_back(i);
    }
  }

  bool is_useful(std::size_t i, double radius) const {
    return radius <= kTooWide * (std::abs(value[i]) + rms) + resolution;
  }

  bool is_float;
  double resolution;
  double rms = 0;
  std::vector<double> value, low, high;
  std::vector<Proof> proof;
  std::vector<std::size_t> too_wide;
};

/// How far the sampling runs were from one element's value.
struct Spread {
  void add(double error) {
    squares += error * error;
    largest = std::max(largest, error);
  }

  /// The second term covers a jump that few runs took, such as a comparison that went the other
  /// way. It is NaN if any run was.
  double radius(int runs) const {
    return std::max(kSampledRadius / Interpreter::kNoiseGain * std::sqrt(squares / runs),
                    1.5 * largest);
  }

  double squares = 0;
  double largest = 0;
};

/// Sampling gains nothing without a product or an op that has no rule.
bool is_worth_sampling(const Trace& trace, const Evaluation& evaluation) {
  bool may_gain = !evaluation.ops_without_rule.empty();
  std::int64_t work = 0;
  for (const Instruction& instruction : trace.instructions) {
    may_gain = may_gain || terms_of_product(instruction) > 0;
    for (const TensorRef& result : instruction.results) {
      work += result.layout.count() * (1 + terms_of_product(instruction) / 64);
    }
  }
  return may_gain && work <= kSamplingBudget;
}

void sample(const Trace& trace, std::span<const TensorView> inputs, const Settings& settings,
            std::vector<Output>& outputs) {
  std::vector<std::vector<Spread>> spreads;
  for (const Output& output : outputs) spreads.emplace_back(output.too_wide.size());
  for (int run = 1; run <= kSamples; ++run) {
    Evaluation ignored;
    const std::vector<Array> arrays = Interpreter(trace, settings, run).run(inputs, ignored);
    bool may_gain = false;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const Array array = arrays[k].dense();
      const std::span<const Interval> drawn = array.elements();
      for (std::size_t j = 0; j < spreads[k].size(); ++j) {
        const std::size_t i = outputs[k].too_wide[j];
        spreads[k][j].add(std::abs(drawn[i].value - outputs[k].value[i]) + drawn[i].radius());
        may_gain = may_gain || outputs[k].is_useful(i, spreads[k][j].radius(run));
      }
    }
    if (run >= kTrialSamples && !may_gain) return;
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    Output& output = outputs[k];
    for (std::size_t j = 0; j < spreads[k].size(); ++j) {
      const std::size_t i = output.too_wide[j];
      const double radius = spreads[k][j].radius(kSamples);
      // If no run moved an element, its interval came from a jump that none of them took.
      if (!output.is_useful(i, radius) || radius == 0) continue;
      output.low[i] = std::max(output.low[i], output.value[i] - radius);
      output.high[i] = std::min(output.high[i], output.value[i] + radius);
      output.proof[i] = Proof::Sampled;
    }
  }
}

}  // namespace

Evaluation evaluate(std::string_view bytes, std::span<const TensorView> inputs,
                    const Settings& settings) {
  Trace trace = parse_trace(bytes);
  find_sum_trees(trace);
  find_scalings(trace, settings.fast_math || settings.logsumexp);
  Evaluation evaluation;
  std::vector<Array> arrays = Interpreter(trace, settings).run(inputs, evaluation);
  const auto outputs = std::make_shared<std::vector<Output>>();
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    Array array = std::move(arrays[k]);
    if (!evaluation.open_branch.empty()) {
      array = array.map([](const Interval& x) { return unknown(x.value); });
    }
    outputs->emplace_back(array, *trace.outputs[k].type);
    Enclosure& enclosure = evaluation.outputs.emplace_back();
    enclosure.sizes = Dims(array.sizes());
    if (const auto choices = array.buffer->choices) {
      enclosure.admits_index = [choices, layout = array.layout](std::int64_t at, std::int64_t i) {
        return choices->admits(layout.offset_of(at), i);
      };
      enclosure.distinct_group = [choices, layout = array.layout](std::int64_t at) {
        return choices->group(layout.offset_of(at));
      };
    }
  }
  const bool has_wide =
      std::ranges::any_of(*outputs, [](const Output& output) { return !output.too_wide.empty(); });
  if (has_wide && settings.may_sample && evaluation.open_branch.empty() &&
      is_worth_sampling(trace, evaluation)) {
    sample(trace, inputs, settings, *outputs);
  }
  for (std::size_t k = 0; k < outputs->size(); ++k) {
    Enclosure& enclosure = evaluation.outputs[k];
    enclosure.value = (*outputs)[k].value;
    enclosure.low = (*outputs)[k].low;
    enclosure.high = (*outputs)[k].high;
    enclosure.proof = (*outputs)[k].proof;
    enclosure.owner = outputs;
  }
  return evaluation;
}

std::int64_t count_flops(std::string_view bytes) {
  std::int64_t flops = 0;
  for (const Instruction& instruction : parse_trace(bytes).instructions) {
    const Rule* rule = find_rule(instruction.op);
    if (rule != nullptr && rule->kind == Rule::Kind::Exact) continue;
    std::int64_t elements = 0;
    for (const TensorRef& result : instruction.results) {
      if (result.storage >= 0) elements = std::max(elements, result.layout.count());
    }
    if (const std::int64_t terms = terms_of_product(instruction); terms > 0) {
      flops += 2 * terms * elements;
    } else {
      // A reduction works once on each element that it reads.
      flops += std::max(elements, instruction["self"].tensor.layout.count());
    }
  }
  return flops;
}

}  // namespace assay::intervals
