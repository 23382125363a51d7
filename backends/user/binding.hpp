#pragma once

#include <string>
#include <vector>

#include "backends/user/user_function.hpp"

namespace assay {

/// How a function's arguments map to an op's, and which cases the function can therefore take.
struct Binding {
  std::vector<Link> links;
  Support support;

  bool takes_outputs() const;
  bool takes_output(std::size_t output) const;
  /// The function's name for a parameter of the op that it takes.
  const std::string& name_for(std::string_view parameter) const;
  Invocation invocation(const Call& call) const;
};

/// The op that a function called `name` implements. Throws UsageError if that cannot be told.
const Op& implemented_op(const std::string& name, const Signature& signature,
                         const LoadRequest& request);

/// Throws UsageError if the function could take no case of `op`.
Binding bind_by_name(const Op& op, const Signature& signature, const KernelOptions& options);

}  // namespace assay
