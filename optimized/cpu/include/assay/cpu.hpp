#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/ops.hpp"

/// The tuned CPU kernels. They use the calling thread's OpenMP thread count, and on one target give
/// the same bits for any count. 16-bit floats accumulate in f32. Bad input throws InvalidArgument.
namespace assay::cpu {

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

/// The instruction sets that this build has and this machine runs, best first, such as "avx2".
std::vector<std::string> targets();

/// Makes every later call in the process use the target `name`, or the best one if it is empty.
/// Throws InvalidArgument if it is not among targets().
void use_target(std::string_view name);

}  // namespace assay::cpu
