#pragma once

#include <string>

#include "reports/model/report.hpp"
#include "reports/report_error.hpp"

// All of these throw ReportError.
namespace assay::reports {

inline constexpr const char* kJsonFileName = "report.json";

/// Loads a report.json of at most 256 MiB.
Report read_report(const std::string& path);

/// Creates `folder` if need be, and checks that the report's files can be written there.
void prepare_folder(const std::string& folder);

/// Renames an earlier report's files in `folder` to NAME.old, except those that are among `inputs`.
/// It throws nothing.
void set_report_aside(const std::string& folder, const std::vector<std::string>& inputs);

/// Writes every format. Each file is replaced in one step, and only after all have been written
/// aside, so neither a kill nor a full disk spoils an earlier report.
void write_report(const Report& report, const std::string& folder);

}  // namespace assay::reports
