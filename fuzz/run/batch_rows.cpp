#include "fuzz/run/batch_rows.hpp"

#include <fmt/format.h>

#include "fuzz/run/result_bits.hpp"
#include "harness/edit/layout.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {
namespace {

Case with_values_of(const Call& call) {
  Case literal = *call.test_case;
  literal.calls = Calls::Single;
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    literal.inputs[i].values = {.literals = dense_bytes(call.inputs[i])};
  return literal;
}

/// Rows [first, first + count) as a case of their own. Nothing if the op has no such case.
std::optional<Case> cut_rows(Case part, const Axis& batch, std::int64_t first, std::int64_t count) {
  batch.erase(part, first + count, batch.extent);
  const std::optional<Axis> rest = refit_outputs(part) ? part.op->batch_axis(part) : std::nullopt;
  if (!rest) return std::nullopt;
  rest->erase(part, 0, first);
  return refit_outputs(part) ? std::optional(std::move(part)) : std::nullopt;
}

}  // namespace

RowCheck compare_rows_alone(Kernel& kernel, const Call& call, const TensorView& whole,
                            const Where& where, Workspace& spare) {
  RowCheck check;
  if (whole.rank() == 0 || whole.sizes[0] < 2 || whole.numel() == 0) return check;
  const Case literal = with_values_of(call);
  const Op& op = *literal.op;
  const std::int64_t rows = whole.sizes[0];
  const std::optional<Axis> batch = op.batch_axis(literal);
  if (!batch || batch->extent != rows) return check;

  // Kernels choose a path by the number of rows, and by a row's place in its tile.
  using Rows = std::pair<std::int64_t, std::int64_t>;
  for (const auto& [first, count] :
       {Rows{0, 1}, Rows{rows - 1, 1}, Rows{rows - rows / 2, rows / 2}}) {
    const std::optional<Case> part = cut_rows(literal, *batch, first, count);
    TensorView in_batch = whole;
    in_batch.data = whole.address(first * whole.strides[0]);
    in_batch.sizes[0] = count;
    if (!part || part->outputs.front().sizes != in_batch.sizes ||
        why_unsupported(kernel.support(op).value(), *part)) {
      continue;
    }
    const Call& plain = spare.load(*part);
    if (find_invalid(plain) || op.why_outside_limits(plain) || where.why_outside(plain)) continue;
    try {
      const PreparedCall prepared = kernel.prepare(spare.load_for_kernel(*part));
      prepared.run();
      check.has_compared = true;
      if (digest_of(std::array{prepared.results().at(0)}) == digest_of(std::array{in_batch}))
        continue;
    } catch (const Declined&) {
      continue;
    }
    check.finding = {
        FailureKind::Value,
        fmt::format("{}[{}:{}] has other bits in a batch of {} than in this batch of {}",
                    op.outputs.front(), first, first + count, count, rows)};
    break;
  }
  return check;
}

}  // namespace assay::fuzz
