#pragma once

#include <functional>
#include <optional>

#include "harness/case/case.hpp"

namespace assay::fuzz {

/// Whether a case fails as the original did. Nothing once time has run out.
using StillFails = std::function<std::optional<bool>(const Case&)>;

/// The smallest and plainest case found that still fails. Each candidate is a whole case whose
/// shapes agree, so `still_fails` has only to check its indices and run it.
Case shrink(Case original, const StillFails& still_fails);

/// The case with its inputs' values written out, except for any that the op derives.
Case with_literals(const Case& spec);

}  // namespace assay::fuzz
