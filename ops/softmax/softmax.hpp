#pragma once

#include "assay/ops/softmax.hpp"
#include "ops/common/family_header.hpp"
#include "ops/common/workloads.hpp"

namespace assay {

aten::Tensors oracle_of(const Softmax& op);
aten::Baseline baseline_of(const Softmax& op);
std::vector<Bounds> bounds_of(const Softmax& op, const Allowances& allowances);

aten::Tensors oracle_of(const SoftmaxBackward& op);
aten::Baseline baseline_of(const SoftmaxBackward& op);
std::vector<Bounds> bounds_of(const SoftmaxBackward& op, const Allowances& allowances);

namespace ops::softmax {

void generate(Draw& draw, const CaseRequest& request, Case& test_case);

/// Widens the bounds of a gradient for a kernel that computes the forward output itself.
void widen_for_own_forward(const SoftmaxBackward& op, const Call& forward, Oracle oracle,
                           const Allowances& allowances, ExpectedOutput& expected);

std::vector<WorkloadGroup> workloads();

/// Rows of softmax, log_softmax or cgf_softmax, and of the backward op of each.
WorkloadRow softmax_row(const std::string& op, const Dims& sizes, int dim,
                        const Storage& data = {});
WorkloadRow softmax_backward_row(const std::string& op, const Dims& sizes, int dim,
                                 const Storage& data = {});

}  // namespace ops::softmax
}  // namespace assay
