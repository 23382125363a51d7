#include <algorithm>
#include <cmath>

#include "harness/memory/workspace.hpp"
#include "harness/verdict/pieces.hpp"
#include "ops/declared/declared_op.hpp"
#include "ops/intervals/evaluate.hpp"

// What a signature does not say about a reference is found by running it on small cases.
namespace assay::ops::declared {
namespace {

/// The intervals of a piece of this size fit in a core's cache.
constexpr double kPieceElements = 1 << 17;

/// A case with its inputs filled in ordinary memory.
class FilledCase {
 public:
  explicit FilledCase(Case test_case) : case_(std::move(test_case)), call_(describe(case_)) {
    std::vector<OutputView> views;
    for (std::size_t i = 0; i < case_.operand_count(); ++i) {
      views.push_back(memory_.emplace_back(allocate_tensor(case_.operand(i).view().type())).view);
    }
    const auto first_output = views.begin() + std::ssize(case_.inputs);
    call_.inputs.assign(views.begin(), first_output);
    call_.outputs.assign(first_output, views.end());
    fill_inputs(case_, {views.begin(), first_output});
  }
  FilledCase(const FilledCase&) = delete;
  FilledCase& operator=(const FilledCase&) = delete;

  const Call& call() const { return call_; }

 private:
  Case case_;
  Call call_;
  std::vector<OwnedTensor> memory_;
};

void aim_at(const Signature& signature, int variable, std::int64_t extent, Sizes& sizes) {
  sizes.values[variable] = Range::of(static_cast<double>(extent));
  if (signature.variables[variable].kind == Variable::Kind::Batch)
    sizes.set_batch(variable, {extent});
}

/// How many of a tensor's sizes are just the variable, or -1 if it is used in any other way.
int count_plain_uses(const TensorDeclaration& tensor, int variable) {
  const auto plain = std::ranges::count(tensor.sizes, variable, &Expression::variable);
  const auto all = std::ranges::count_if(
      tensor.sizes, [&](const Expression& size) { return size.mentions(variable); });
  return plain == all && !tensor.limit.mentions(variable) &&
                 (all == 0 || tensor.content != Content::Offsets)
             ? static_cast<int>(plain)
             : -1;
}

bool have_same_values(const TensorView& a, const TensorView& b) {
  for (std::int64_t i = 0; i < a.numel(); ++i) {
    const double x = real_at(a, i), y = real_at(b, i);
    const bool is_close = std::isfinite(x) && std::abs(x - y) <= 1e-11 * std::abs(x);
    if (x != y && !is_close && !(std::isnan(x) && std::isnan(y))) return false;
  }
  return true;
}

}  // namespace

const std::vector<Growth>& DeclaredOp::growth() const {
  if (!growth_.empty() || signature_.variables.empty()) return growth_;
  std::vector<Growth> found(signature_.variables.size());
  const Sizes smallest = smallest_sizes(signature_).value();
  // A fault that shows on every case is best reported on the smallest.
  const Case smallest_case = plain_case(smallest, dtypes.front());
  record(FilledCase(smallest_case).call());
  // Constant sizes can make each position of a dim as costly as a whole case of another op.
  const std::int64_t first_extent =
      static_cast<double>(count_elements(smallest_case)) > kPieceElements ? 2 : 16;
  for (int v = 0; v < std::ssize(found); ++v) {
    if (!signature_.variables[v].is_size()) continue;
    struct Sample {
      double extent, flops, calls;
    };
    const auto measure = [&](std::int64_t extent) {
      Sizes wanted = smallest;
      aim_at(signature_, v, extent, wanted);
      const Sizes sizes = nearest_sizes(signature_, wanted, std::array{v}).value_or(smallest);
      const std::string trace = record(FilledCase(plain_case(sizes, dtypes.front())).call()).trace;
      // The calls are the text before the first zero byte.
      return Sample{sizes.values[v].low, static_cast<double>(intervals::count_flops(trace)),
                    static_cast<double>(trace.find('\0'))};
    };
    const Sample low = measure(first_extent);
    const Sample high = measure(4 * std::max(first_extent, static_cast<std::int64_t>(low.extent)));
    const double ratio = high.extent / std::max(low.extent, 1.0);
    found[v] = {.is_quadratic = ratio > 1 && high.flops > low.flops * std::pow(ratio, 1.4),
                .is_looped = high.calls > 1.5 * low.calls};
  }
  return growth_ = found;
}

std::int64_t DeclaredOp::most_elements_at_once(const Case& test_case) const {
  if (count_elements(test_case) <= kFewestPieceElements) return 0;
  const Sizes sizes = sizes_of(signature_, test_case);
  double most = kPieceElements;
  for (std::size_t v = 0; v < growth().size(); ++v) {
    // Attention's scores outgrow its operands, of which one dim is seldom shorter than 32.
    if (growth()[v].is_quadratic) most /= std::max(sizes.values[v].low / 32, 1.0);
  }
  return std::max(static_cast<std::int64_t>(most), kFewestPieceElements);
}

bool DeclaredOp::is_independent(const Sizes& sizes, int variable, DType dtype) const {
  const auto is_cut_once = [&](const TensorDeclaration& tensor) {
    const bool is_absent = tensor.present_if >= 0 && sizes[tensor.present_if] == 0;
    return count_plain_uses(tensor, variable) == 1 || tensor.content == Content::Scratch ||
           is_absent;
  };
  const auto is_cut_or_shared = [&](const TensorDeclaration& tensor) {
    const int uses = count_plain_uses(tensor, variable);
    return uses == 0 || uses == 1;
  };
  if (!std::ranges::all_of(results_, is_cut_once) ||
      !std::ranges::all_of(signature_.inputs, is_cut_or_shared))
    return false;

  std::vector<double> key{static_cast<double>(variable)};
  for (std::size_t v = 0; v < sizes.values.size(); ++v) {
    const Variable::Kind kind = signature_.variables[v].kind;
    if (kind == Variable::Kind::Option || kind == Variable::Kind::Presence)
      key.push_back(sizes.values[v].low);
  }
  if (!independence_.contains(key)) independence_[key] = pieces_agree(sizes, variable, dtype);
  return independence_[key];
}

bool DeclaredOp::pieces_agree(Sizes sizes, int variable, DType dtype) const {
  for (int v = 0; v < std::ssize(signature_.variables); ++v) {
    if (signature_.variables[v].is_size()) aim_at(signature_, v, v == variable ? 11 : 5, sizes);
  }
  const std::optional<Sizes> small = nearest_sizes(signature_, sizes, std::array{variable});
  if (!small || (*small)[variable] < 4 || small->batches[variable].size() > 1) return false;
  const auto agree_on = [&](const Case& test_case) {
    const FilledCase whole(test_case);
    const Expectation expected = expect(whole.call(), Oracle::LibTorch, {});
    std::vector<TensorView> values;
    for (const ExpectedOutput& output : expected) values.push_back(output.values.view);

    const auto axis_of = [&](const Case& each) { return axis_along(each, variable, 0, true); };
    const std::int64_t extent = (*small)[variable];
    for (const auto& [begin, end] :
         {std::pair<std::int64_t, std::int64_t>(0, 1), {1, extent - 1}, {extent - 1, extent}}) {
      const Piece piece(whole.call(), axis_of, begin, end);
      const std::vector<TensorView> parts = piece.cut(values);
      try {
        const Expectation alone = expect(piece.call(), Oracle::LibTorch, {});
        for (std::size_t i = 0; i < parts.size(); ++i) {
          if (results_[i].content != Content::Scratch &&
              !have_same_values(parts[i], alone[i].values.view))
            return false;
        }
      } catch (const DefinitionError&) {
        // A piece need not meet `where`, so the reference may refuse it.
        return false;
      }
    }
    return true;
  };
  // A threshold, such as a sampling filter's, may act only on values that lie far apart.
  Case spread = plain_case(*small, dtype);
  for (Operand& input : spread.inputs) {
    for (PatternStep& step : input.values.steps) {
      if (step.name == "normal") step.arguments.back() = 4;
    }
  }
  return agree_on(plain_case(*small, dtype)) && agree_on(spread);
}

}  // namespace assay::ops::declared
