#pragma once

#include "assay/ops/embedding_bag.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Tensors oracle_of(const EmbeddingBag& op);
aten::Baseline baseline_of(const EmbeddingBag& op);
std::vector<Bounds> bounds_of(const EmbeddingBag& op, const Allowances& allowances);

aten::Tensors oracle_of(const EmbeddingBagBackward& op);
aten::Baseline baseline_of(const EmbeddingBagBackward& op);
std::vector<Bounds> bounds_of(const EmbeddingBagBackward& op, const Allowances& allowances);

aten::Tensors oracle_of(const EmbeddingBagSparseBackward& op);
aten::Baseline baseline_of(const EmbeddingBagSparseBackward& op);
std::vector<Bounds> bounds_of(const EmbeddingBagSparseBackward& op, const Allowances& allowances);

aten::Tensors oracle_of(const EmbeddingBagPerSampleWeightsBackward& op);
aten::Baseline baseline_of(const EmbeddingBagPerSampleWeightsBackward& op);
std::vector<Bounds> bounds_of(const EmbeddingBagPerSampleWeightsBackward& op,
                              const Allowances& allowances);

namespace ops::embedding_bag {

void generate(Draw& draw, const CaseRequest& request, Case& test_case);
std::vector<Axis> axes(const Case& test_case);
/// The bags of a forward case, each with its indices.
std::optional<Axis> batch_axis(const Case& test_case);
std::vector<Edit> simplifications(const Case& test_case);
/// Leaves some indices in no bag: behind a short last offset, or because there are no bags.
bool make_disputed(Draw& draw, Case& test_case);

std::vector<WorkloadGroup> workloads();

}  // namespace ops::embedding_bag
}  // namespace assay
