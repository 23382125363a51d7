#include "fuzz/ops/strategy.hpp"

#include <array>
#include <stdexcept>

namespace assay::fuzz {

const Strategy& strategy_for(const OpDefinition& op) {
  // A name stands for the op and for its backward ops.
  static constexpr std::array<std::pair<std::string_view, const Strategy*>, 11> kStrategies{{
      {"embedding_bag", &kEmbeddingBagStrategy},
      {"amax", &kReduceStrategy},
      {"amin", &kReduceStrategy},
      {"sum", &kReduceStrategy},
      {"mean", &kReduceStrategy},
      {"broadcasted_reduce", &kBroadcastedReduceStrategy},
      {"softmax", &kSoftmaxStrategy},
      {"log_softmax", &kSoftmaxStrategy},
      {"cgf_softmax", &kSoftmaxStrategy},
      {"batch_index_select_dim0", &kBatchIndexSelectStrategy},
      {"group_index_select_dim0", &kGroupIndexSelectStrategy},
  }};
  const OpDefinition* const forward = forward_of(op);
  for (const auto& [name, strategy] : kStrategies) {
    if (name == (forward != nullptr ? forward->name : op.name)) return *strategy;
  }
  throw std::logic_error(op.name + " has no fuzzing strategy");
}

}  // namespace assay::fuzz
