#pragma once

#include "fuzz/shrink/shrink_state.hpp"

namespace assay::fuzz {

/// The smallest and plainest case found that still fails. Each candidate is a whole case whose
/// shapes agree, so `still_fails` has only to check its indices and run it.
Case shrink(Case original, const StillFails& still_fails);

}  // namespace assay::fuzz
