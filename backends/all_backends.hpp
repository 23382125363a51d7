#pragma once

#include "harness/kernel/backend_set.hpp"

namespace assay {

/// Every back end that this build has.
BackendSet all_backends();

}  // namespace assay
