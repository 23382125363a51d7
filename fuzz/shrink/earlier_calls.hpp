#pragma once

#include "fuzz/search/failing_cases.hpp"
#include "fuzz/shrink/shrink_state.hpp"

namespace assay::fuzz {

/// For a case that passes in a fresh worker: the same with a few of the calls that came before it,
/// after which it fails every time. `fails_when_fresh` must use a fresh worker for each case.
std::optional<Case> with_earlier_calls(const SearchConfig& config, const FailingCase& failing,
                                       const StillFails& fails_when_fresh);

}  // namespace assay::fuzz
