#pragma once

#include "assay/ops/norm.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Baseline baseline_of(const Norm& op);
aten::Baseline baseline_of(const NormBackward& op);

namespace ops::norms {

std::vector<WorkloadGroup> workloads();

}  // namespace ops::norms
}  // namespace assay
