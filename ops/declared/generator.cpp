#include <algorithm>
#include <cmath>

#include "harness/draw/extents.hpp"
#include "harness/draw/values.hpp"
#include "harness/limits/case_filter.hpp"
#include "ops/declared/declared_op.hpp"

namespace assay::ops::declared {
namespace {

/// In multiplications or elements. A small case takes about a millisecond.
constexpr double kSmallCost = 0x1p16;
constexpr double kMediumCost = 0x1p22;
constexpr double kModelCost = 0x1p24;
/// Each turn of a Python loop records its calls again.
constexpr double kMostLoopTurns = 130;
constexpr double kTimesFixedSize = 8;
constexpr double kMostPositionsAtFixedSize = 256;
constexpr int kSizeAttempts = 16;

std::vector<int> size_variables(const Signature& signature) {
  std::vector<int> found;
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    if (signature.variables[v].is_size()) found.push_back(v);
  }
  return found;
}

bool is_in_inputs(const Signature& signature, int variable) {
  return std::ranges::any_of(signature.inputs, [&](const TensorDeclaration& input) {
    return std::ranges::any_of(input.sizes,
                               [&](const Expression& size) { return size.mentions(variable); });
  });
}

void draw_options(Draw& draw, const Signature& signature, Sizes& sizes) {
  for (std::size_t v = 0; v < signature.variables.size(); ++v) {
    const Variable& variable = signature.variables[v];
    if (variable.kind == Variable::Kind::Option)
      sizes.values[v] = range_of(draw.one_of(variable.values));
    if (variable.kind == Variable::Kind::Presence)
      sizes.values[v] = Range::of(draw.percent(60) ? 1 : 0);
  }
}

/// `count` extents of at least 1.
std::vector<std::int64_t> draw_many(Draw& draw, Scale scale, int count) {
  std::vector<std::int64_t> extents;
  // A tiled kernel may go wrong only when several dims each pass their first tile.
  const bool has_several_long = scale == Scale::Small && draw.percent(15);
  for (const std::int64_t extent : draw_extents(draw, scale, std::min(count, kMaxRank))) {
    extents.push_back(has_several_long ? draw_extent(draw, 140)
                                       : std::max<std::int64_t>(extent, 1));
  }
  extents.resize(count, 1);
  // The caller takes them from the end, and the first dim of a signature is mostly its batch.
  if (scale == Scale::Model) std::ranges::reverse(extents);
  return extents;
}

/// Sizes to aim for. They need not meet the limits.
void draw_targets(Draw& draw, Scale scale, const Signature& signature,
                  const std::vector<double>& least, Sizes& sizes) {
  std::vector<int> variables, options;
  for (const int v : size_variables(signature))
    (is_in_inputs(signature, v) ? variables : options).push_back(v);
  std::vector<int> ranks;
  int count = 0;
  for (const int v : variables) {
    count += ranks.emplace_back(
        signature.variables[v].kind == Variable::Kind::Batch ? draw.weighted({7, 55, 29, 9}) : 1);
  }
  std::vector<std::int64_t> extents = draw_many(draw, scale, count);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const int v = variables[i];
    Dims dims = Dims(std::span<const std::int64_t>(extents).last(ranks[i]));
    extents.resize(extents.size() - ranks[i]);
    if (!dims.empty() && least[v] == 0 && draw.percent(20)) dims[0] = 0;
    // Under a limit such as d % 8 == 0, small extents would all become 8.
    if (!dims.empty() && least[v] > 2 && dims[0] < 2 * least[v]) {
      const auto step = static_cast<std::int64_t>(least[v]);
      dims[0] = dims[0] * step + (draw.percent(50) ? draw.between(0, step / 2) : 0);
    }
    if (signature.variables[v].kind == Variable::Kind::Batch) {
      sizes.set_batch(v, dims);
    } else {
      sizes.values[v] = Range::of(static_cast<double>(dims[0]));
    }
  }
  // An option such as a window or a k matters most when it is near or below one of the dims.
  for (const int v : options) {
    std::int64_t limit = 300;
    if (!variables.empty() && draw.percent(75)) {
      limit = sizes[draw.one_of(variables)];
      limit = std::max(limit, sizes[draw.one_of(variables)]);
    }
    const std::int64_t value =
        draw.percent(60) ? draw.between(1, limit + 1) : draw_extent(draw, limit + 1);
    sizes.values[v] = Range::of(least[v] == 0 && draw.percent(15) ? 0 : static_cast<double>(value));
  }
}

void halve(const Signature& signature, int variable, Sizes& sizes) {
  if (signature.variables[variable].kind != Variable::Kind::Batch) {
    sizes.values[variable] = Range::of(std::ceil(sizes.values[variable].low / 2));
    return;
  }
  Dims dims = sizes.batches[variable];
  std::int64_t& longest = *std::ranges::max_element(dims);
  longest = (longest + 1) / 2;
  sizes.set_batch(variable, dims);
}

double largest_tensor(const Signature& signature, const Sizes& sizes) {
  double largest = 1;
  for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
    for (const TensorDeclaration& tensor : *tensors) {
      double count = 1;
      for (const Expression& size : tensor.sizes) count *= size.evaluate(sizes.values).low;
      largest = std::max(largest, count);
    }
  }
  return largest;
}

}  // namespace

const DeclaredOp::Limits& DeclaredOp::limits_for(std::string_view where) const {
  if (const auto known = limits_.find(where); known != limits_.end()) return known->second;
  Limits limits{signature_};
  if (!where.empty()) {
    SourceReader in("--where", where);
    // The filter checks the traits that are not the signature's, such as those of layouts.
    const Expression condition =
        parse_condition(in, [&](const std::string& word, std::size_t column) {
          if (word.starts_with('"')) return resolve_quoted(*this, word, in, column);
          return signature_.resolve(word).value_or(Expression{Expression::Kind::Unknown});
        });
    limits.signature.extra_clauses = condition.clauses();
    if (!smallest_sizes(limits.signature)) limits.signature = signature_;
  }
  for (int v = 0; v < std::ssize(signature_.variables); ++v) {
    const auto smallest = signature_.variables[v].is_size()
                              ? smallest_sizes(limits.signature, std::array{v})
                              : std::nullopt;
    limits.least.push_back(smallest ? smallest->values[v].low : 1);
  }
  return limits_.emplace(where, std::move(limits)).first->second;
}

double DeclaredOp::cost_of(const Sizes& sizes) const {
  double cost = 1;
  for (const int v : size_variables(signature_)) {
    if (!is_in_inputs(signature_, v)) continue;
    const double extent = std::max(sizes.values[v].low, 1.0);
    cost *= growth()[v].is_quadratic ? extent * extent : extent;
  }
  return std::max(cost, largest_tensor(signature_, sizes));
}

std::optional<Sizes> DeclaredOp::draw_sizes(Draw& draw, Scale scale, const Limits& limits) const {
  Sizes wanted = open_sizes(signature_);
  draw_options(draw, signature_, wanted);
  draw_targets(draw, scale, signature_, limits.least, wanted);
  std::vector<int> order = size_variables(signature_);
  double floor = 1;
  for (const int v : order) {
    while (growth()[v].is_looped && wanted.values[v].low > kMostLoopTurns)
      halve(signature_, v, wanted);
    floor *= std::pow(std::max(limits.least[v], 1.0), growth()[v].is_quadratic ? 2 : 1);
  }
  draw.shuffle(order);
  const double budget = std::max(scale == Scale::Small   ? kSmallCost
                                 : scale == Scale::Model ? kModelCost
                                                         : kMediumCost,
                                 16 * floor);
  // Constant sizes alone may use up the budget, as those of a weight matrix do. The dims must still
  // vary then.
  Sizes least = wanted;
  for (const int v : order) least.values[v] = Range::of(1);
  const double fixed_budget = kTimesFixedSize * largest_tensor(signature_, least);
  const auto is_affordable = [&](const Sizes& sizes) {
    double product = 1;
    for (const int v : order)
      product *= std::pow(std::max(sizes.values[v].low, 1.0), growth()[v].is_looped ? 2 : 1);
    return cost_of(sizes) <= budget ||
           (cost_of(sizes) <= fixed_budget && product <= kMostPositionsAtFixedSize * floor);
  };
  while (true) {
    std::optional<Sizes> found = nearest_sizes(limits.signature, wanted, order);
    if (!found || is_affordable(*found)) return found;
    std::vector<int> can_shrink = order;
    std::erase_if(can_shrink,
                  [&](int v) { return wanted.values[v].low <= std::max(limits.least[v], 1.0); });
    if (can_shrink.empty()) return found;
    // The longest dim is what the case is about, so it mostly stays.
    const auto longest = std::ranges::max_element(can_shrink, {}, [&](int v) { return wanted[v]; });
    if (can_shrink.size() > 1 && draw.percent(80)) can_shrink.erase(longest);
    halve(signature_, draw.one_of(can_shrink), wanted);
  }
}

std::optional<Sizes> DeclaredOp::make_huge(Sizes sizes, DType dtype, const Limits& limits) const {
  if (std::ranges::any_of(parameters, &Parameter::is_derived)) return std::nullopt;
  for (const int v : size_variables(signature_)) {
    if (sizes[v] == 0 || !is_independent(sizes, v, dtype)) continue;
    const double extent =
        std::ceil(static_cast<double>(kHugeElements) / largest_tensor(signature_, sizes)) *
        sizes.values[v].low;
    sizes.values[v] = Range::of(extent);
    if (signature_.variables[v].kind == Variable::Kind::Batch) sizes.set_batch(v, {sizes[v]});
    return nearest_sizes(limits.signature, sizes);
  }
  return std::nullopt;
}

std::optional<Sizes> DeclaredOp::make_tall(Draw& draw, const Sizes& small,
                                           const Limits& limits) const {
  constexpr double kMostElements = 0x1p26;
  for (const TensorDeclaration& input : signature_.inputs) {
    const int rows = input.content == Content::Indices ? input.limit.variable : -1;
    if (rows < 0 || signature_.variables[rows].kind != Variable::Kind::Dim ||
        growth()[rows].is_looped || growth()[rows].is_quadratic)
      continue;
    // Every dim that shares a tensor with the rows is made as small as it can be.
    Sizes wanted = small;
    wanted.values[rows] = Range::of(static_cast<double>(draw_tall_matrix(draw)[0]));
    for (const int v : size_variables(signature_)) {
      const double before = largest_tensor(signature_, wanted);
      Sizes smaller = wanted;
      smaller.values[v] = Range::of(1);
      if (signature_.variables[v].kind == Variable::Kind::Batch) smaller.set_batch(v, {1});
      if (v != rows && largest_tensor(signature_, smaller) < before) wanted = smaller;
    }
    std::optional<Sizes> found = nearest_sizes(limits.signature, wanted, std::array{rows});
    if (found && largest_tensor(signature_, *found) <= kMostElements) return found;
  }
  return std::nullopt;
}

void DeclaredOp::generate(Draw& draw, const CaseRequest& request, Case& test_case) const {
  const Limits& limits = limits_for(request.where);
  const Scale scale = request.scale == Scale::Huge   ? Scale::Threshold
                      : request.scale == Scale::Tall ? Scale::Small
                                                     : request.scale;
  std::optional<Sizes> sizes;
  for (int attempt = 0; attempt < kSizeAttempts && !sizes; ++attempt)
    sizes = draw_sizes(draw, scale, limits);
  if (!sizes) sizes = smallest_sizes(limits.signature);
  std::optional<Sizes> huge;
  if (Sizes wanted = *sizes; is_large(request.scale) && aim_large_case(draw, request.scale, wanted))
    huge = nearest_sizes(limits.signature, wanted);
  // A huge case can only be judged in pieces, so an op that has none gets a medium one.
  if (request.scale == Scale::Huge) huge = make_huge(huge.value_or(*sizes), request.dtype, limits);
  if (request.scale == Scale::Tall && !huge) huge = make_tall(draw, *sizes, limits);
  add_arguments(signature_, huge.value_or(*sizes), request.dtype, test_case);

  const auto mix = huge ? Mix::Plain : static_cast<Mix>(draw.weighted({15, 65, 20}));
  for (Operand& operand : test_case.inputs) {
    const TensorDeclaration& input = *signature_.find_input(operand.name);
    operand.values = draw_input(draw, input, operand, *sizes, mix);
    if (huge && input.content == Content::Indices && !input.has_hook)
      operand.values.steps = draw_huge_indices(draw).steps;
    // A prime period, so that an offset that wraps lands on other values.
    if (huge && input.content != Content::Offsets)
      operand.values.steps.push_back({"tile", {1000003}});
  }
}

}  // namespace assay::ops::declared
