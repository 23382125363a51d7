#pragma once

#include "assay/ops.hpp"

/// One plain loop per op, on one thread, in long double. Bad input throws InvalidArgument.
namespace assay::reference {

void run(const EmbeddingBag& op);
void run(const EmbeddingBagBackward& op);
void run(const EmbeddingBagSparseBackward& op);
void run(const EmbeddingBagPerSampleWeightsBackward& op);
void run(const Reduce& op);
void run(const ReduceBackward& op);
void run(const BroadcastedReduce& op);
void run(const BroadcastedReduceBackward& op);
void run(const Softmax& op);
void run(const SoftmaxBackward& op);
void run(const BatchIndexSelect& op);
void run(const BatchIndexSelectBackward& op);
void run(const GroupIndexSelect& op);
void run(const GroupIndexSelectBackward& op);

}  // namespace assay::reference
