#pragma once

#include "harness/case/call.hpp"

// An input that a kernel writes is two operands. The input keeps the first values, and no kernel
// sees it. An output of the same name and layout gets a copy before each call, and the kernel
// works on that. So guards, the oracle and the judge need no special case.
namespace assay {

/// Whether operand number `operand` is the output that stands for an overwritten input.
bool is_working_copy(const Case& test_case, std::size_t operand);

/// Whether the types and the input's layout let `output` share its memory.
bool can_lie_on(const Operand& output, const Operand& input);

/// The views must have the same type.
void copy_elements(const TensorView& from, const OutputView& to);

/// Gives the working copies among `outputs`, and those that lie on an input, that input's layout.
void copy_overwritten_layouts(const Case& test_case, std::vector<Operand>& outputs);

/// Copies each overwritten input into its working copy.
void restore_overwritten(const Call& call);

/// What a kernel gets for a tensor argument: its working copy, or else `call.list(name)`.
std::vector<TensorView> argument_views(const Call& call, std::string_view name);

}  // namespace assay
