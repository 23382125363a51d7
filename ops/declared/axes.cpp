#include <algorithm>

#include "harness/edit/layout.hpp"
#include "harness/limits/case_filter.hpp"
#include "ops/declared/declared_op.hpp"

namespace assay::ops::declared {
namespace {

/// Positions [begin, end) along a variable, or along one dim of a *name.
struct Cut {
  int variable = -1;
  int batch_dim = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The dims of a tensor whose size is just the cut's variable.
std::vector<int> dims_along(const TensorDeclaration& tensor, const Sizes& sizes, const Cut& cut) {
  std::vector<int> found;
  int dim = 0;
  for (int entry = 0; entry < std::ssize(tensor.sizes); ++entry) {
    const int variable = tensor.sizes[entry].variable;
    if (variable >= 0 && variable == cut.variable) found.push_back(dim + cut.batch_dim);
    dim += entry == tensor.batch_position ? sizes.batches[variable].size() : 1;
  }
  return found;
}

/// Keeps indices in range and offsets closed after their limit or their number has changed.
void refit_positions(const TensorDeclaration& input, const Sizes& before, const Sizes& after,
                     const Cut& cut, Operand& operand) {
  const std::int64_t old_limit = before.evaluate(input.limit), limit = after.evaluate(input.limit);
  const bool are_offsets = input.content == Content::Offsets;
  const bool is_cut = cut.variable >= 0 && input.limit.variable == cut.variable;
  if (limit < old_limit) {
    renumber(operand, is_cut ? cut.begin : limit, is_cut ? cut.end : old_limit, are_offsets, 0,
             operand.numel());
  }
  if (!are_offsets || !operand.values.literals || operand.numel() == 0) return;
  store_integer(operand.dtype,
                &(*operand.values.literals)[(operand.numel() - 1) * size_of(operand.dtype)], limit);
}

/// Gives a case other sizes and options, and keeps what it can of its layouts and values.
void change_sizes(const Signature& signature, const Sizes& after, const Cut& cut, Case& test_case) {
  const Sizes before = sizes_of(signature, test_case);
  Case resized = empty_case(*test_case.op);
  add_arguments(signature, after, test_case.dtype(), resized);
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    Operand& operand = test_case.inputs[i];
    const TensorDeclaration& input = *signature.find_input(operand.name);
    const Dims& shape = resized.inputs[i].sizes;
    for (const int dim : dims_along(input, before, cut)) erase(operand, dim, cut.begin, cut.end);
    for (int dim = 0; dim < shape.size(); ++dim)
      erase(operand, dim, shape[dim], operand.sizes[dim]);
    if (operand.sizes != shape) {
      operand.values.literals.reset();
      resize(operand, shape);
    }
    if (input.has_positions()) refit_positions(input, before, after, cut, operand);
  }
  test_case.options = resized.options;
}

/// The same, but the case stays as it is if the new sizes make no shapes.
void try_sizes(const Signature& signature, const Sizes& after, const Cut& cut, Case& test_case) {
  Case changed = test_case;
  try {
    change_sizes(signature, after, cut, changed);
  } catch (const InvalidArgument&) {
    return;
  }
  test_case = std::move(changed);
}

std::optional<Sizes> try_sizes_of(const Signature& signature, const Case& test_case) {
  try {
    return sizes_of(signature, test_case);
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

/// Removes a dim of size 1 from a *name.
Edit drop_batch_dim(const Signature& signature, const Sizes& sizes, const Cut& cut) {
  return [&signature, sizes, cut](Case& target) {
    for (Operand& operand : target.inputs) {
      for (const int dim : dims_along(*signature.find_input(operand.name), sizes, cut))
        squeeze(operand, dim);
    }
  };
}

}  // namespace

Axis DeclaredOp::axis_along(const Case& test_case, int variable, int batch_dim,
                            bool is_independent) const {
  const Sizes sizes = sizes_of(signature_, test_case);
  const bool is_batch = signature_.variables[variable].kind == Variable::Kind::Batch;
  Axis axis{.extent = is_batch ? sizes.batches[variable][batch_dim] : sizes[variable]};
  axis.erase = [=, this](Case& target, std::int64_t begin, std::int64_t end) {
    Sizes after = sizes;
    if (is_batch) {
      Dims shorter = sizes.batches[variable];
      shorter[batch_dim] -= end - begin;
      after.set_batch(variable, shorter);
    } else {
      after.values[variable] = Range::of(static_cast<double>(sizes[variable] - (end - begin)));
    }
    try_sizes(signature_, after, {variable, batch_dim, begin, end}, target);
  };
  if (!is_independent) return axis;

  std::vector<OperandPosition> places;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const TensorDeclaration& tensor = i < test_case.inputs.size()
                                          ? *signature_.find_input(test_case.inputs[i].name)
                                          : results_[i - test_case.inputs.size()];
    if (test_case.operand(i).numel() == 0) continue;
    for (const int dim : dims_along(tensor, sizes, {variable, batch_dim}))
      places.push_back({i, dim});
  }
  axis.locate = [places](std::int64_t position) {
    std::vector<OperandPosition> located = places;
    for (OperandPosition& place : located) place.position = position;
    return located;
  };
  return axis;
}

std::vector<Axis> DeclaredOp::axes(const Case& test_case) const {
  const std::optional<Sizes> sizes = try_sizes_of(signature_, test_case);
  if (!sizes) return {};
  // Finding the independent axes runs the reference, and only a large case needs them.
  const bool is_large = !test_case.expect_error && count_elements(test_case) > kFewestPieceElements;
  std::vector<Axis> all;
  for (int v = 0; v < std::ssize(signature_.variables); ++v) {
    if (!signature_.variables[v].is_size()) continue;
    const bool can_split = is_large && is_independent(*sizes, v, test_case.dtype());
    const int rank =
        signature_.variables[v].kind == Variable::Kind::Batch ? sizes->batches[v].size() : 1;
    for (int dim = 0; dim < rank; ++dim) all.push_back(axis_along(test_case, v, dim, can_split));
  }
  return all;
}

bool DeclaredOp::may_lie_on(std::size_t output, std::string_view input) const {
  if (is_overwritten(output)) return false;
  const TensorDeclaration &result = results_.at(output), &source = *signature_.find_input(input);
  // Sizes are sums and products of dims, so two that agree at unrelated values are the same.
  Sizes sizes = open_sizes(signature_);
  for (std::size_t v = 0; v < sizes.values.size(); ++v)
    sizes.values[v] = Range::of(static_cast<double>(1009 + 97 * v * v * v));
  const auto size_of_entry = [&](const Expression& size) {
    return size.evaluate(sizes.values).low;
  };
  return !source.is_overwritten() && !source.has_positions() && result.dtype == source.dtype &&
         std::ranges::equal(result.sizes, source.sizes, {}, size_of_entry, size_of_entry);
}

std::optional<Axis> DeclaredOp::batch_axis(const Case& test_case) const {
  const Sizes sizes = sizes_of(signature_, test_case);
  for (int v = 0; v < std::ssize(signature_.variables); ++v) {
    const Variable::Kind kind = signature_.variables[v].kind;
    const bool has_dim =
        kind == Variable::Kind::Dim || (kind == Variable::Kind::Batch && !sizes.batches[v].empty());
    if (has_dim && std::ranges::count(dims_along(results_.front(), sizes, {v}), 0) > 0 &&
        is_independent(sizes, v, test_case.dtype())) {
      return axis_along(test_case, v, 0, false);
    }
  }
  return std::nullopt;
}

std::vector<Edit> DeclaredOp::simplifications(const Case& test_case) const {
  const std::optional<Sizes> sizes = try_sizes_of(signature_, test_case);
  if (!sizes) return {};
  std::vector<Edit> edits;
  const auto add = [&](const Sizes& after) {
    edits.emplace_back([this, after](Case& target) { try_sizes(signature_, after, {}, target); });
  };
  for (int v = 0; v < std::ssize(signature_.variables); ++v) {
    const Variable& variable = signature_.variables[v];
    for (int dim = 0; dim < sizes->batches[v].size(); ++dim) {
      if (sizes->batches[v][dim] == 1)
        edits.push_back(drop_batch_dim(signature_, *sizes, {v, dim}));
    }
    Sizes wanted = *sizes;
    if (variable.kind == Variable::Kind::Option && !parameter(variable.name)->default_value) {
      wanted.values[v] = range_of(variable.values.front());
      add(wanted);
    }
    if (variable.kind != Variable::Kind::Dim) continue;
    // Where limits tie dims together, or leave gaps, erasing along one axis does not get far.
    for (const std::int64_t target :
         {std::int64_t{0}, (*sizes)[v] / 4, (*sizes)[v] / 2, (*sizes)[v] * 3 / 4}) {
      wanted.values[v] = Range::of(static_cast<double>(target));
      const std::optional<Sizes> found = nearest_sizes(signature_, wanted, std::array{v});
      if (found && found->batches == sizes->batches && (*found)[v] < (*sizes)[v] &&
          std::ranges::equal(found->values, sizes->values, std::less_equal(), &Range::low,
                             &Range::low)) {
        add(*found);
      }
    }
  }
  return edits;
}

}  // namespace assay::ops::declared
