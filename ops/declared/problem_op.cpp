#include "ops/declared/problem_op.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/draw/draw.hpp"

namespace assay::ops::declared {
namespace {

/// In multiplications or elements. A case of this much work is judged in about a tenth of a second.
constexpr double kQuickWork = 0x1p23;
constexpr double kMostDrawnWork = 0x1p26;
/// For the one call that shows whether a failure is there at the problem's own sizes too.
constexpr double kMostTriedWork = 0x1p32;
constexpr double kMostTriedElements = 0x1p23;
/// Each timed model holds it in f32, and the oracle holds it as an interval.
constexpr std::int64_t kBytesPerHiddenElement = 48;

double elements_of(const TensorDeclaration& tensor, const Sizes& sizes) {
  double count = 1;
  for (const Expression& size : tensor.sizes) count *= size.evaluate(sizes.values).low;
  return count;
}

double most_elements(const Signature& signature, const Sizes& sizes) {
  double most = 1;
  for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
    for (const TensorDeclaration& tensor : *tensors)
      most = std::max(most, elements_of(tensor, sizes));
  }
  return most;
}

}  // namespace

ProblemOp::ProblemOp(const std::string& op_name, Signature signature,
                     std::shared_ptr<DefinitionSession> session, nlohmann::json plan)
    : DeclaredOp(op_name, std::move(signature), std::move(session)), plan_(std::move(plan)) {
  for (const auto& [dim, size] : plan_.at("own_sizes").items())
    own_dims_[this->signature().find_variable(dim)] = size;
}

Sizes ProblemOp::with_own_dims(Sizes sizes) const {
  for (const auto& [variable, size] : own_dims_) sizes.values[variable] = Range::of(size);
  return sizes;
}

bool ProblemOp::has_own_sizes(const Case& test_case) const {
  try {
    const Sizes sizes = sizes_of(signature(), test_case);
    return std::ranges::all_of(
        own_dims_, [&](const auto& dim) { return sizes.values[dim.first].low == dim.second; });
  } catch (const InvalidArgument&) {
    return false;
  }
}

double ProblemOp::work_of(const Sizes& sizes) const {
  double work = 1;
  for (const TensorDeclaration& input : signature().inputs) {
    double window = 1;
    for (const Expression& size : input.sizes)
      window *= size.kind == Expression::Kind::Constant ? size.number : 1;
    work = std::max(work, window);
  }
  for (const auto& [variable, size] : own_dims_)
    work *= std::pow(sizes.values[variable].low, growth()[variable].is_quadratic ? 2 : 1);
  // A dim may stand twice in one tensor, and then a third time in a product of two.
  const double most = most_elements(signature(), sizes);
  return most > work ? most * std::sqrt(most) : work;
}

Case ProblemOp::resized(const Case& test_case, const Sizes& sizes) const {
  Case made = plain_case(sizes, test_case.dtype());
  for (Operand& input : made.inputs) {
    const Operand* const source = test_case.find(input.name);
    if (source != nullptr && !source->values.literals && !source->values.file)
      input.values = source->values;
  }
  return made;
}

std::optional<Case> ProblemOp::at_own_sizes(const Case& test_case) const {
  if (test_case.expect_error) return std::nullopt;
  const Sizes own = with_own_dims(sizes_of(signature(), test_case));
  if (work_of(own) > kMostTriedWork || most_elements(signature(), own) > kMostTriedElements)
    return std::nullopt;
  return resized(test_case, own);
}

std::int64_t ProblemOp::absent_elements(const Case& test_case) const {
  const Sizes sizes = sizes_of(signature(), test_case);
  double count = 0;
  for (const TensorDeclaration& input : signature().inputs) {
    if (test_case.find(input.name) == nullptr) count += elements_of(input, sizes);
  }
  return static_cast<std::int64_t>(std::min(count, 0x1p50));
}

std::int64_t ProblemOp::hidden_bytes(const Case& test_case) const {
  if (test_case.expect_error) return 0;
  const std::int64_t intermediate =
      has_own_sizes(test_case) ? plan_.at("own_intermediate").get<std::int64_t>() : 0;
  return kBytesPerHiddenElement * (absent_elements(test_case) + intermediate);
}

void ProblemOp::use_own_values(Case& test_case, double seed) const {
  for (Operand& input : test_case.inputs) {
    const auto own = plan_.at("own_values").find(input.name);
    if (own == plan_.at("own_values").end()) continue;
    input.values = {.steps = {{own->at(0) == "normal" ? "normal" : "uniform",
                               {++seed, own->at(1).get<double>(), own->at(2).get<double>()}}}};
  }
}

Case ProblemOp::plain_case(const Sizes& sizes, DType dtype) const {
  Case test_case = DeclaredOp::plain_case(sizes, dtype);
  use_own_values(test_case, 0);
  return test_case;
}

Sizes ProblemOp::draw_problem_sizes(Draw& draw, const CaseRequest& request,
                                    const Sizes& drawn) const {
  Sizes own = with_own_dims(drawn);
  // The filter of --where then keeps the cases that it asks for.
  const bool is_asked_for = request.where.find(kOwnSizesTrait) != std::string_view::npos;
  if ((is_asked_for || work_of(own) <= kQuickWork) && draw.percent(25)) return own;

  // An answer may take only some dims as stated, or only round sizes.
  Sizes wanted = drawn;
  std::vector<int> order;
  for (const auto& [variable, size] : own_dims_) order.push_back(variable);
  draw.shuffle(order);
  const int kind = draw.weighted({76, 12, 12});
  for (const int v : kind == 0 ? std::vector<int>() : order) {
    Sizes larger = wanted;
    const double round = std::ldexp(1, static_cast<int>(draw.between(2, 7)));
    larger.values[v] = kind == 1 ? own.values[v] : Range::of(std::min(round, own.values[v].low));
    if (work_of(larger) <= (request.scale == Scale::Small ? kQuickWork / 8 : kQuickWork))
      wanted = larger;
  }
  // The usual budgets know nothing of a convolution's window.
  for (int left = 64; left > 0 && !order.empty() && work_of(wanted) > kMostDrawnWork; --left) {
    Range& size = wanted.values[draw.one_of(order)];
    size = Range::of(std::ceil(size.low / 2));
  }
  return nearest_sizes(signature(), wanted, order).value_or(drawn);
}

void ProblemOp::generate(Draw& draw, const CaseRequest& request, Case& test_case) const {
  DeclaredOp::generate(draw, request, test_case);
  if (is_large(request.scale)) return;
  Sizes sizes = draw_problem_sizes(draw, request, sizes_of(signature(), test_case));
  // Any right answer takes the weights as they are constructed, so many cases leave all of them so.
  const bool keeps_weights = draw.percent(35);
  for (const TensorDeclaration& input : signature().inputs) {
    if (input.is_optional && keeps_weights)
      sizes.values[signature().find_variable(input.name)] = Range::of(0);
  }
  test_case = resized(test_case, sizes);
  if (draw.percent(20)) use_own_values(test_case, draw.seed());
}

std::int64_t ProblemOp::most_elements_at_once(const Case& test_case) const {
  const std::int64_t most = DeclaredOp::most_elements_at_once(test_case);
  // Each piece reads all the weights again.
  return most == 0 ? 0 : std::max(most, absent_elements(test_case) / 4);
}

Expectation ProblemOp::expect(const Call& call, Oracle oracle, const Allowances& allowances) const {
  if (hidden_bytes(*call.test_case) / kBytesPerHiddenElement > kMostEvaluatedElements) {
    return unproven(call, "size",
                    fmt::format("{}: a case whose weights and largest intermediate result have "
                                "more than {} elements is unproven.",
                                name, kMostEvaluatedElements));
  }
  Expectation expectation = DeclaredOp::expect(call, oracle, allowances);
  // The usual note advises an edit of the reference, which here is not the user's.
  Notes& notes = expectation.front().notes;
  if (notes.contains(name + " 16-bit")) {
    notes[name + " 16-bit"] =
        name + ": the model computes in 16 bits, so the bounds permit a rounding after each op.";
  }
  return expectation;
}

std::int64_t ProblemOp::flops(const Call& call) const {
  return absent_elements(*call.test_case) > kMostEvaluatedElements ? 0 : DeclaredOp::flops(call);
}

}  // namespace assay::ops::declared
