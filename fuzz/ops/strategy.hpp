#pragma once

#include <functional>
#include <span>
#include <vector>

#include "fuzz/edit/axis.hpp"
#include "fuzz/generate/extents.hpp"
#include "harness/ops/op_definition.hpp"

namespace assay::fuzz {

/// What a generator is asked for.
struct Wish {
  Scale scale;
  DType dtype;
  std::span<const DType> dtypes;  ///< Others that the members of a list may have.
  std::span<const DType> index_dtypes;
};

using Edit = std::function<void(Case&)>;

/// All that the fuzzer knows about a family of ops. The last two members are optional.
struct Strategy {
  /// Adds contiguous inputs to an empty case and sets its options. Layouts and outputs come later.
  void (*generate)(Draw&, const Wish&, Case&);
  /// It must cope with invalid cases, and list the same axes in the same order after an erase.
  std::vector<Axis> (*axes)(const Case&);
  /// Simplifications beyond erasing along axes and resetting options.
  std::vector<Edit> (*simplifications)(const Case&);
  /// Turns a valid case into one on which back ends disagree. False if it cannot.
  bool (*make_disputed)(Draw&, Case&);
};

/// Each family of ops has one file here, which strategy.cpp registers.
const Strategy& strategy_for(const OpDefinition& op);

extern const Strategy kEmbeddingBagStrategy;
extern const Strategy kReduceStrategy;
extern const Strategy kBroadcastedReduceStrategy;
extern const Strategy kSoftmaxStrategy;
extern const Strategy kBatchIndexSelectStrategy;
extern const Strategy kGroupIndexSelectStrategy;

}  // namespace assay::fuzz
