#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

inline constexpr const char* kKnownDraftFileName = "known-draft.toml";

/// A known-failure list that accepts the report's failures and faulty benchmark rows. It keeps the
/// entries of `earlier`, the text of another draft. Empty if there is nothing to add.
std::string to_known_draft(const Report& report, const std::string& earlier = "");

}  // namespace assay::reports
