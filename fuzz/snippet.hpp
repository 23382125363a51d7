#pragma once

#include <string>

#include "harness/case/case.hpp"

namespace assay::fuzz {

/// A Python program that builds the case's inputs, strides and offsets included, and prints what
/// PyTorch makes of them in f64 and in their own dtype. Outputs with a layout of their own are
/// built too, and written by an `out=` form where PyTorch has one.
std::string pytorch_snippet(const Case& test_case);

/// A Python list of the view's values, in which repeated and consecutive ones have a short form.
/// Nothing if it would be longer than `longest` bytes.
std::optional<std::string> python_list(const TensorView& view, std::size_t longest);

/// Python statements, one level deeper.
std::string indented(const std::string& code);

}  // namespace assay::fuzz
