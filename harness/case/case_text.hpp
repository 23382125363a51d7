#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/case/case.hpp"

// Case strings, whose grammar is in docs/cases.md. Users store them, so a string that parses today
// must mean the same for ever.
namespace assay {

class OpSet;

std::string to_string(const Case& test_case);

/// Throws UsageError if the text is malformed, or if its shapes, dtypes or options are invalid and
/// it does not say `expect=error`. A file that is not in the current folder is looked for in
/// `folder`.
Case parse_case(std::string_view text, const OpSet& ops, const std::string& folder = "");

/// Prints a warning for each pattern argument that is accepted, but is probably a mistake.
void warn_of_odd_values(const Case& test_case);

/// The cases of a file that has one on each line. Blank lines and lines that start with # are
/// skipped. An error names the file and the line.
std::vector<Case> read_case_file(const std::string& path, const OpSet& ops);

/// Throws UsageError, with a suggestion, if there is none of this name.
DType find_dtype(std::string_view name);

/// assay's name for a dtype that is spelt as in PyTorch or NumPy.
std::optional<std::string> translate_dtype(std::string_view name);

std::string format_option(const OptionValue& value);

/// The shortest text that reads back as the same element.
std::string format_element(DType dtype, const void* address);

}  // namespace assay
