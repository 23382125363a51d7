#pragma once

#include "backends/all_backends.hpp"
#include "harness/case/case_text.hpp"
#include "harness/registry.hpp"
#include "ops/built_in_ops.hpp"

// The program's ops and back ends, for tests of the engines on real ops.
namespace assay {

inline const Registry& built_in() {
  static const Registry registry{ops::built_in_ops(), all_backends()};
  return registry;
}

inline Case parse_case(std::string_view text) { return parse_case(text, built_in().ops); }

}  // namespace assay
