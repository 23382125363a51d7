#pragma once

#include "assay/ops/batch_index_select.hpp"
#include "assay/ops/group_index_select.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Tensors oracle_of(const BatchIndexSelect& op);
aten::Baseline baseline_of(const BatchIndexSelect& op);
std::vector<Bounds> bounds_of(const BatchIndexSelect& op, const Allowances& allowances);

aten::Tensors oracle_of(const BatchIndexSelectBackward& op);
aten::Baseline baseline_of(const BatchIndexSelectBackward& op);
std::vector<Bounds> bounds_of(const BatchIndexSelectBackward& op, const Allowances& allowances);

aten::Tensors oracle_of(const GroupIndexSelect& op);
aten::Baseline baseline_of(const GroupIndexSelect& op);
std::vector<Bounds> bounds_of(const GroupIndexSelect& op, const Allowances& allowances);

aten::Tensors oracle_of(const GroupIndexSelectBackward& op);
aten::Baseline baseline_of(const GroupIndexSelectBackward& op);
std::vector<Bounds> bounds_of(const GroupIndexSelectBackward& op, const Allowances& allowances);

namespace ops::index_select {

namespace batch {
void add_ops(OpFamily& family);
void generate(Draw& draw, const CaseRequest& request, Case& test_case);
std::vector<Axis> axes(const Case& test_case);
}  // namespace batch

namespace group {
void add_ops(OpFamily& family);
void generate(Draw& draw, const CaseRequest& request, Case& test_case);
std::vector<Axis> axes(const Case& test_case);
std::vector<Edit> simplifications(const Case& test_case);
}  // namespace group

std::vector<WorkloadGroup> workloads();

}  // namespace ops::index_select
}  // namespace assay
