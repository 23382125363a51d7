#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "assay/error.hpp"
#include "harness/case/case.hpp"

namespace assay {

/// The poisoned bytes on each side of an operand. The shorter side ends at a guard page.
struct Slack {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// A case and its memory: one view for each operand. A Call owns neither the case nor the memory.
struct Call {
  const Case* test_case = nullptr;
  std::vector<TensorView> inputs;
  std::vector<OutputView> outputs;
  std::vector<Slack> slack;  ///< For each operand, inputs first. Empty unless they are guarded.

  /// The members of a tensor list, or the one or no view of any other tensor argument.
  std::span<const TensorView> list(std::string_view name) const;
  const TensorView& tensor(std::string_view name) const { return list(name).front(); }
  std::optional<TensorView> optional_tensor(std::string_view name) const;

  /// The outputs in the form of PreparedCall::results.
  std::vector<TensorView> results() const { return {outputs.begin(), outputs.end()}; }

  /// An empty view if the case has no outputs yet.
  OutputView output(std::size_t i) const { return i < outputs.size() ? outputs[i] : OutputView{}; }
};

/// A call whose views have no data, which is enough to check shapes.
Call describe(const Case& test_case);

/// Throws InvalidArgument unless shapes, dtypes, options, indices and offsets are all valid.
void validate_with_values(const Call& call);

/// The exception that validate_with_values would throw, if any.
std::optional<InvalidArgument> find_invalid(const Call& call);

}  // namespace assay
