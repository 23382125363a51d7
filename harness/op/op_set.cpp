#include "harness/op/op_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {

void OpSet::add(OpFamily family) {
  for (const auto& op : family.ops) {
    const Op* const old = try_find(op->name);
    if (old == nullptr) continue;
    if (old->is_users() || !op->is_users()) throw UsageError("two ops are called " + op->name);
    std::ranges::copy_if(ops_, std::back_inserter(hidden_), [&](const Op* each) {
      return each == old || (each->gradient_of && each->gradient_of->forward == old);
    });
  }
  families_.push_back(std::move(family));
  ops_.clear();
  for (const bool gradients : {false, true}) {
    for (const OpFamily& each : families_) {
      for (const auto& op : each.ops) {
        if (op->gradient_of.has_value() != gradients || std::ranges::count(hidden_, op.get()) > 0)
          continue;
        op->position = static_cast<int>(ops_.size());
        ops_.push_back(op.get());
      }
    }
  }
}

bool OpSet::is_hidden(std::string_view name) const {
  return std::ranges::count(hidden_, name, &Op::name) > 0;
}

const Op* OpSet::try_find(std::string_view name) const {
  const auto found = std::ranges::find(ops_, name, &Op::name);
  return found == ops_.end() ? nullptr : *found;
}

const Op& OpSet::find(std::string_view name) const {
  if (const Op* const op = try_find(name)) return *op;
  std::vector<std::string> names;
  for (const Op* op : ops_) names.push_back(op->name);
  if (nearest_name(name, names)) throw UsageError(unknown_name_message("op", name, names));
  std::erase_if(names, [&](const std::string& each) {
    return each.find(name) == std::string::npos || try_find(each)->gradient_of;
  });
  if (!names.empty() && !name.empty()) throw UsageError(unknown_name_message("op", name, names));
  // There are too many to list them all.
  throw UsageError(fmt::format("unknown op '{:.80}'. `assay list` shows the ops.", name));
}

std::vector<WorkloadGroup> OpSet::workloads() const {
  std::vector<OpFamily> families = families_;
  std::ranges::stable_sort(families, {}, &OpFamily::suite_order);
  std::vector<WorkloadGroup> groups;
  for (const OpFamily& family : families) {
    if (!family.workloads) continue;
    for (WorkloadGroup& group : family.workloads()) {
      std::erase_if(group.rows, [&](const WorkloadRow& row) {
        return !family.ops.front()->is_users() &&
               is_hidden(row.case_text.substr(0, row.case_text.find(' ')));
      });
      groups.push_back(std::move(group));
    }
  }
  return groups;
}

}  // namespace assay
