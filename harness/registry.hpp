#pragma once

#include "harness/kernel/backend_set.hpp"
#include "harness/op/op_set.hpp"

namespace assay {

/// The ops and back ends of one run. The program builds it, and passes it down to the engines.
struct Registry {
  OpSet ops;
  BackendSet backends;
};

}  // namespace assay
