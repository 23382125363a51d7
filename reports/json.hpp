#pragma once

#include <string>
#include <string_view>

#include "reports/model/report.hpp"
#include "reports/report_error.hpp"

namespace assay::reports {

/// It rises only when a field is removed or changes its meaning. New fields keep the version.
inline constexpr int kSchemaVersion = 1;

/// The text of report.json, all in ASCII.
std::string to_json(const Report& report);

/// Throws ReportError, naming the field at fault, unless `text` is a report that this version
/// reads.
Report parse_json(std::string_view text);

}  // namespace assay::reports
