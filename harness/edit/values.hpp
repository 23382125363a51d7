#pragma once

#include "harness/case/case.hpp"

// Changes to a case's values that keep its layouts and options.
namespace assay {

/// The same case with different values, indices and offsets.
Case with_other_values(const Case& test_case);

/// The same case with its values as literals, except for inputs that the op derives.
Case with_literals(const Case& test_case);

/// Each float input takes Op::tight_values.
Case with_tight_values(Case test_case);

}  // namespace assay
