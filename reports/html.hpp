#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

/// One page that needs no other file, no network and no script.
std::string to_html(const Report& report);

}  // namespace assay::reports
