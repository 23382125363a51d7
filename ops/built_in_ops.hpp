#pragma once

#include "harness/op/op_set.hpp"

namespace assay::ops {

/// The ops that are compiled into this program. The build writes this function: see CMakeLists.txt.
OpSet built_in_ops();

}  // namespace assay::ops
