#pragma once

#include "harness/case/call.hpp"

// An input that a kernel writes is two operands. The input keeps the first values, and no kernel
// sees it. An output of the same name and layout gets a copy before each call, and the kernel
// works on that. So guards, the oracle and the judge need no special case. Each member of a list
// has a working copy of its own. The copies are the last outputs, in the order of their inputs.
namespace assay {

/// Whether operand number `operand` is the output that stands for an overwritten input.
bool is_working_copy(const Case& test_case, std::size_t operand);

/// The input that the working copy `output` stands for.
std::size_t source_of_copy(const Case& test_case, std::size_t output);

/// How many outputs come before the working copies.
std::size_t count_returned(const Case& test_case);

/// Whether the types and the input's layout let `output` share its memory.
bool can_lie_on(const Operand& output, const Operand& input);

/// The views must have the same type.
void copy_elements(const TensorView& from, const OutputView& to);

/// Makes `outputs` end in a working copy of each overwritten input, and gives those that lie on an
/// input that input's layout.
void copy_overwritten_layouts(const Case& test_case, std::vector<Operand>& outputs);

/// Copies each overwritten input into its working copy.
void restore_overwritten(const Call& call);

/// What a kernel gets for a tensor argument: its working copies, or else `call.list(name)`.
std::vector<TensorView> argument_views(const Call& call, std::string_view name);

}  // namespace assay
