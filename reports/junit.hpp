#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

/// JUnit XML. It shows a failure or an error exactly when the exit status is not 0.
std::string to_junit(const Report& report);

}  // namespace assay::reports
