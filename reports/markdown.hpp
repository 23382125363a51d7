#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

/// GitHub's Markdown, within the 1 MiB that a job summary may hold.
std::string to_markdown(const Report& report);

}  // namespace assay::reports
