#pragma once

#include "assay/ops/reduce.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Tensors oracle_of(const Reduce& op);
aten::Baseline baseline_of(const Reduce& op);
std::vector<Bounds> bounds_of(const Reduce& op, const Allowances& allowances);

aten::Tensors oracle_of(const ReduceBackward& op);
aten::Baseline baseline_of(const ReduceBackward& op);
std::vector<Bounds> bounds_of(const ReduceBackward& op, const Allowances& allowances);

namespace ops::reduce {

void generate(Reduction reduction, Draw& draw, const CaseRequest& request, Case& test_case);

std::vector<WorkloadGroup> workloads();

}  // namespace ops::reduce
}  // namespace assay
