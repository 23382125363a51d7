#include "harness/op/op_set.hpp"

#include <algorithm>

#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {

void OpSet::add(OpFamily family) {
  for (const auto& op : family.ops) {
    if (try_find(op->name) != nullptr) throw UsageError("two ops are called " + op->name);
  }
  families_.push_back(std::move(family));
  ops_.clear();
  for (const bool gradients : {false, true}) {
    for (const OpFamily& each : families_) {
      for (const auto& op : each.ops) {
        if (op->gradient_of.has_value() != gradients) continue;
        op->position = static_cast<int>(ops_.size());
        ops_.push_back(op.get());
      }
    }
  }
}

const Op* OpSet::try_find(std::string_view name) const {
  const auto found = std::ranges::find(ops_, name, &Op::name);
  return found == ops_.end() ? nullptr : *found;
}

const Op& OpSet::find(std::string_view name) const {
  if (const Op* const op = try_find(name)) return *op;
  std::vector<std::string> names;
  for (const Op* op : ops_) names.push_back(op->name);
  throw UsageError(unknown_name_message("op", name, names));
}

std::vector<WorkloadGroup> OpSet::workloads() const {
  std::vector<OpFamily> families = families_;
  std::ranges::stable_sort(families, {}, &OpFamily::suite_order);
  std::vector<WorkloadGroup> groups;
  for (const OpFamily& family : families) {
    if (family.workloads) std::ranges::move(family.workloads(), std::back_inserter(groups));
  }
  return groups;
}

}  // namespace assay
