#pragma once

#include <string>

#include "reports/model/environment.hpp"

namespace assay::cli {

/// Those that this process may run on.
int usable_cores();

Environment describe_environment();

/// What `--version` prints.
std::string version_text();

}  // namespace assay::cli
