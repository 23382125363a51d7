#pragma once

#include <set>

#include "backends/python/definition_session.hpp"
#include "harness/op/op_set.hpp"

namespace assay::ops::declared {

class DeclaredOp;
struct Signature;

/// Of the op that gives the gradients of `variables`, which are inputs of `forward`.
std::pair<Signature, GradientOf> describe_gradient(const DeclaredOp& forward,
                                                   const std::vector<std::string>& variables);

/// One op as Python has described it, and its gradient. `all_names` are those of the ops beside it.
OpFamily make_family(const nlohmann::json& described,
                     const std::shared_ptr<DefinitionSession>& session,
                     const std::set<std::string>& all_names);

/// Imports each file of `options.definitions`, and adds its ops and their gradients to `ops`.
/// It fills in `options.descriptions`, unless they are given. Returns what the report should say
/// about them. Throws UsageError.
std::vector<std::string> define_ops(KernelOptions& options, OpSet& ops);

}  // namespace assay::ops::declared
