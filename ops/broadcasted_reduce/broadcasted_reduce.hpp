#pragma once

#include "assay/ops/broadcasted_reduce.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Tensors oracle_of(const BroadcastedReduce& op);
aten::Baseline baseline_of(const BroadcastedReduce& op);
std::vector<Bounds> bounds_of(const BroadcastedReduce& op, const Allowances& allowances);

aten::Tensors oracle_of(const BroadcastedReduceBackward& op);
aten::Baseline baseline_of(const BroadcastedReduceBackward& op);
std::vector<Bounds> bounds_of(const BroadcastedReduceBackward& op, const Allowances& allowances);

namespace ops::broadcasted_reduce {

void generate(Draw& draw, const CaseRequest& request, Case& test_case);

std::vector<WorkloadGroup> workloads();

}  // namespace ops::broadcasted_reduce
}  // namespace assay
