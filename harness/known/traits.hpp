#pragma once

#include <string>
#include <vector>

#include "harness/op/op.hpp"

namespace assay {

/// The numbers that a known failure's conditions can test. docs/known-failures.md lists them.
Traits traits_of(const Call& call);

/// Those that need no values: the shapes and layouts of operands, and the options.
Traits layout_traits_of(const Case& test_case);

/// The traits that a case of `op` can have. A str option stands as "name.value", which is 1 or 0.
std::vector<std::string> trait_names(const Op& op);

}  // namespace assay
