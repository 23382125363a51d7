#include "fuzz/generate/cases.hpp"

#include <rapidcheck/Gen.h>
#include <rapidcheck/gen/Create.h>
#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <map>

#include "fuzz/generate/claims.hpp"
#include "fuzz/generate/invalid.hpp"
#include "fuzz/generate/layouts.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/pattern_steps.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"
#include "system/text.hpp"

namespace assay::fuzz {
namespace {

/// A medium case costs about fifty small ones, so both get a like share of the time.
constexpr std::uint64_t kMediumPeriod = 48;
/// A model case costs about five hundred small ones.
constexpr std::uint64_t kModelPeriod = 500;
/// One case in this many is Huge. It takes seconds, so the quick stretched cases run before it.
constexpr std::uint64_t kHugePeriod = 64;
constexpr int kMaxAttempts = 200;

/// The first input that holds indices or offsets, or null.
const Operand* first_indices(const Case& test_case) {
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    if (holds_indices(test_case, i)) return &test_case.inputs[i];
  }
  return nullptr;
}

bool has_indices(const GeneratorConfig& generator) {
  const std::array index_dtypes{DType::I64};
  Draw draw{rc::Random()};
  Case sample = empty_case(*generator.op);
  generator.op->generate(
      draw, {Scale::Threshold, generator.dtypes.front(), generator.dtypes, index_dtypes}, sample);
  return first_indices(sample) != nullptr;
}

Scale draw_scale(Draw& draw, const GeneratorConfig& generator, std::uint64_t index) {
  const std::uint64_t bits = random_bits(generator.seed ^ stable_hash(generator.op->name), index);
  if (generator.tier == Tier::Model ||
      (generator.tier == Tier::Default && bits % kModelPeriod == 0))
    return Scale::Model;
  // Chosen at random, not by index, so that every shard gets medium cases.
  const bool medium = generator.tier == Tier::Medium ||
                      (generator.tier == Tier::Default && draw.between(1, kMediumPeriod) == 1);
  if (!medium) return Scale::Small;
  return std::array{Scale::Threshold, Scale::Long, Scale::Bulk}.at(draw.weighted({45, 37, 18}));
}

DType draw_dtype(Draw& draw, const std::vector<DType>& dtypes, Scale scale) {
  if (scale == Scale::Huge) {
    // The narrowest floats, to fit in memory.
    std::vector<DType> narrow = dtypes;
    const auto cost = [](DType dtype) { return std::max<std::int64_t>(size_of(dtype), 2); };
    const std::int64_t least = cost(std::ranges::min(dtypes, {}, cost));
    std::erase_if(narrow, [&](DType dtype) { return cost(dtype) > least; });
    return draw.one_of(narrow);
  }
  // Floats are the common use, so draw once more after any other dtype.
  const DType dtype = draw.one_of(dtypes);
  return is_float(dtype) ? dtype : draw.one_of(dtypes);
}

/// A huge case is too slow to fill for each attempt, so its values are looked at only when it runs.
bool passes(const CaseFilter& filter, const Case& test_case, Scale scale) {
  const Range known = filter.judge_layout(test_case);
  if (known.is_point() || is_large(scale)) return !known.is_false();
  static Workspace workspace;
  return filter.admits(workspace.load(test_case));
}

std::optional<Case> attempt_case(Draw& draw, const GeneratorConfig& generator, Scale scale) {
  static const std::vector<DType> kIndexDTypes{DType::I64, DType::I32};
  const Support& support = generator.support;
  const CaseRequest request{
      scale, draw_dtype(draw, generator.dtypes, scale), generator.dtypes,
      support.index_dtypes.empty() ? kIndexDTypes : support.index_dtypes,
      generator.filter != nullptr ? std::string_view(generator.filter->text()) : ""};
  Case test_case = empty_case(*generator.op);
  generator.op->generate(draw, request, test_case);
  test_case.outputs = default_outputs(test_case);
  if (is_large(scale)) {
    draw_byte_offsets(draw, test_case);
  } else if (scale != Scale::Model || draw.percent(30)) {
    // Most of a library's special paths are only for dense, aligned tensors.
    draw_layouts(draw, test_case);
  }
  copy_overwritten_layouts(test_case, test_case.outputs);
  if (generator.invalid && !break_one_thing(draw, test_case)) return std::nullopt;
  if (generator.tier == Tier::Large && !is_large(scale) && !stretch_spans(draw, test_case)) {
    return std::nullopt;
  }
  copy_overwritten_layouts(test_case, test_case.outputs);
  fit_layouts(support, test_case);
  if (why_unsupported(support, test_case)) return std::nullopt;
  if (!generator.invalid && generator.tier != Tier::Large)
    draw_claimed_uses(draw, generator, scale, test_case);
  if (generator.filter != nullptr && !passes(*generator.filter, test_case, scale))
    return std::nullopt;
  return test_case;
}

/// A step of the large tier. It has few cases, so those of one scale take the op's modes in turn.
struct LargeStep {
  Scale scale;
  std::optional<std::uint64_t> turn;
};

LargeStep large_step(const GeneratorConfig& generator, std::uint64_t index) {
  const Support& support = generator.support;
  const bool is_dense = support.needs_contiguous_inputs && support.needs_contiguous_outputs;
  if (!has_indices(generator)) {
    if (is_dense) return {index % 2 == 1 ? Scale::Huge : Scale::Tall};
    if (index % kHugePeriod == kHugePeriod - 1) return {Scale::Huge};
    return {index % 32 == 30 ? Scale::Tall : Scale::Small};
  }
  // The tall cases are quicker, so a round of them comes first.
  constexpr std::uint64_t kRound = 8;
  if (is_dense) {
    return {index / kRound % 2 == 0 ? Scale::Tall : Scale::Huge,
            index / (2 * kRound) * kRound + index % kRound};
  }
  if (index % 4 == 2) return {Scale::Tall, index / 4};
  // A huge table is cheap to read from, but a gradient must write all of it.
  const std::uint64_t period = generator.op->gradient_of ? kHugePeriod : kRound;
  return index % period == period - 1 ? LargeStep{Scale::Huge, index / period}
                                      : LargeStep{Scale::Small};
}

/// Of the pairs of a mode and an index dtype that the generator draws, the one whose turn it is.
std::optional<Case> take_turn(Draw& draw, const GeneratorConfig& generator, Scale scale,
                              std::uint64_t turn) {
  constexpr int kSamples = 64;
  std::map<std::pair<std::string, DType>, Case> variants;
  for (int i = 0; i < kSamples; ++i) {
    std::optional<Case> sample = attempt_case(draw, generator, scale);
    if (!sample) continue;
    const Operand* const indices = first_indices(*sample);
    variants.try_emplace(
        {sample->op->mode(*sample), indices != nullptr ? indices->dtype : DType::I64},
        std::move(*sample));
  }
  if (variants.empty()) return std::nullopt;
  return std::next(variants.begin(), static_cast<std::ptrdiff_t>(turn % variants.size()))->second;
}

/// RapidCheck's size is ignored: cases do not grow along a sequence, so all parts of it are alike.
rc::Gen<std::optional<Case>> cases(const GeneratorConfig& generator, std::uint64_t index) {
  return [&generator, index](const rc::Random& random, int) {
    return rc::shrinkable::lambda([&generator, index, random] {
      Draw draw(random);
      const auto [scale, turn] = generator.tier == Tier::Large
                                     ? large_step(generator, index)
                                     : LargeStep{draw_scale(draw, generator, index)};
      std::optional<Case> test_case =
          turn ? take_turn(draw, generator, scale, *turn) : std::nullopt;
      // Each argument that the kernel lacks rules out half of the draws, or more.
      const int attempts = kMaxAttempts << std::min<std::size_t>(generator.support.lacks.size(), 5);
      for (int i = 0; i < attempts && !test_case; ++i)
        test_case = attempt_case(draw, generator, scale);
      return test_case;
    });
  };
}

}  // namespace

std::vector<DType> usable_dtypes(const Op& op, const std::vector<DType>& wanted,
                                 const Support& support) {
  std::vector<DType> dtypes(op.dtypes.begin(), op.dtypes.end());
  const auto is_usual = [&](DType dtype) { return std::ranges::count(op.dtypes, dtype) > 0; };
  if (!wanted.empty() || support.claims.every_dtype ||
      (!support.dtypes.empty() && std::ranges::none_of(support.dtypes, is_usual))) {
    dtypes.insert(dtypes.end(), op.dtypes_on_request.begin(), op.dtypes_on_request.end());
  }
  for (const std::vector<DType>* allowed : {&wanted, &support.dtypes}) {
    if (allowed->empty()) continue;
    std::erase_if(dtypes, [&](DType dtype) { return std::ranges::count(*allowed, dtype) == 0; });
  }
  return dtypes;
}

std::optional<Case> generate_case(const GeneratorConfig& generator, std::uint64_t index) {
  // Seeded by the op's name, so that its cases do not change when another op is added.
  const rc::Random random({generator.seed, stable_hash(generator.op->name), index, 0});
  return cases(generator, index)(random).value();
}

}  // namespace assay::fuzz
