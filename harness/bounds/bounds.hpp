#pragma once

#include <vector>

#include "assay/ops.hpp"
#include "harness/bounds/bound.hpp"
#include "harness/bounds/error_model.hpp"

// The bounds of each output of a valid op. Outputs past the end of the result are exact.
namespace assay {

std::vector<Bounds> bounds_of(const EmbeddingBag& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const EmbeddingBagBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const EmbeddingBagSparseBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const EmbeddingBagPerSampleWeightsBackward& op,
                              const Allowances& allowances);
std::vector<Bounds> bounds_of(const Reduce& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const ReduceBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const BroadcastedReduce& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const BroadcastedReduceBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const Softmax& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const SoftmaxBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const BatchIndexSelect& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const BatchIndexSelectBackward& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const GroupIndexSelect& op, const Allowances& allowances);
std::vector<Bounds> bounds_of(const GroupIndexSelectBackward& op, const Allowances& allowances);

/// The result for an op whose only inexact output is its first, without a copy.
inline std::vector<Bounds> first_output(Bounds bounds) {
  std::vector<Bounds> all(1);
  all[0] = std::move(bounds);
  return all;
}

}  // namespace assay
