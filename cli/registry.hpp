#pragma once

#include "harness/registry.hpp"
#include "ops/declared/catalogue.hpp"

namespace assay::cli {

/// The program's ops and back ends.
Registry& registry();

ops::declared::Catalogue& catalogue();

/// Adds the ops of `options.definitions` to the registry. Throws UsageError.
void define_ops(KernelOptions& options);

/// What a report should say about those ops.
const std::vector<std::string>& definition_warnings();

}  // namespace assay::cli
