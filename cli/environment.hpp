#pragma once

#include <string>

#include "reports/model/environment.hpp"

namespace assay::cli {

Environment describe_environment();

/// What `--version` prints.
std::string version_text();

}  // namespace assay::cli
