#pragma once

#include "harness/case/case.hpp"
#include "harness/case/scanner.hpp"

// Parsers for the layout and the values of a tensor in a case string. Both throw UsageError.
namespace assay {

/// Such as `f32[2,3]s[1,2]+4`.
void parse_layout(Scanner& in, Operand& operand);

/// Such as `:normal(1,0,1):put(0,nan)`, or nothing. The layout must have been read.
/// Files are also looked for in `folder`.
void parse_values(Scanner& in, Operand& operand, const std::string& folder);

}  // namespace assay
