#pragma once

#include <functional>
#include <memory>

#include "harness/op/op.hpp"
#include "harness/op/workload.hpp"

namespace assay {

/// Ops that belong together, such as one and its gradients.
struct OpFamily {
  std::vector<std::shared_ptr<Op>> ops;
  /// Optional. A group of rows may mix the family's ops.
  std::function<std::vector<WorkloadGroup>()> workloads;
  /// Suites list the families' workloads by this number, and then in the order of the families.
  int suite_order = 0;

  /// Adds an op, and returns it.
  template <class Type, class... Arguments>
  Type& add(Arguments&&... arguments) {
    const auto op = std::make_shared<Type>(std::forward<Arguments>(arguments)...);
    ops.push_back(op);
    return *op;
  }
};

/// The ops of one run. Cases point into it, so it must outlive them.
class OpSet {
 public:
  /// A user's op hides a shipped one of the same name, with its gradients. Throws UsageError if
  /// a name is taken in any other way.
  void add(OpFamily family);
  /// Whether a shipped op of this name is hidden.
  bool is_hidden(std::string_view name) const;

  /// Forward ops first.
  const std::vector<const Op*>& all() const { return ops_; }
  /// Null if there is none.
  const Op* try_find(std::string_view name) const;
  /// Throws UsageError, with a suggestion, if there is none.
  const Op& find(std::string_view name) const;

  std::vector<WorkloadGroup> workloads() const;

 private:
  std::vector<OpFamily> families_;
  std::vector<const Op*> ops_;
  std::vector<const Op*> hidden_;
};

}  // namespace assay
