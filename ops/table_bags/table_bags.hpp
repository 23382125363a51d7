#pragma once

#include "assay/ops/table_bags.hpp"
#include "ops/common/family_header.hpp"

namespace assay {

aten::Tensors oracle_of(const TableBatchedEmbeddingBag& op);
aten::Baseline baseline_of(const TableBatchedEmbeddingBag& op);
std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBag& op, const Allowances& allowances);

aten::Tensors oracle_of(const TableBatchedEmbeddingBagBackward& op);
aten::Baseline baseline_of(const TableBatchedEmbeddingBagBackward& op);
std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagBackward& op,
                              const Allowances& allowances);

aten::Tensors oracle_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op);
aten::Baseline baseline_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op);
std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op,
                              const Allowances& allowances);

aten::Tensors oracle_of(const QuantizedEmbeddingBag& op);
aten::Baseline baseline_of(const QuantizedEmbeddingBag& op);
std::vector<Bounds> bounds_of(const QuantizedEmbeddingBag& op, const Allowances& allowances);

// The oracle and the bounds only read the update's tables and state.
aten::Tensors oracle_of(const TableBatchedEmbeddingBagUpdate& op);
aten::Baseline baseline_of(const TableBatchedEmbeddingBagUpdate& op);
std::vector<Bounds> bounds_of(const TableBatchedEmbeddingBagUpdate& op,
                              const Allowances& allowances);

namespace ops::table_bags {

struct TableShape {
  std::int64_t rows, width;
};

// These three cope with invalid cases.

std::vector<TableShape> shapes_of(const Case& test_case);
/// The values of the offsets, held within the indices and kept from falling.
std::vector<std::int64_t> starts_of(const Case& test_case);
std::vector<IndexRange> ranges_of(const Case& test_case, std::size_t input);

/// Steps that set the sign and most of the exponent of each quantised row's scale and bias.
std::vector<PatternStep> with_top_bytes(std::vector<PatternStep> steps, std::int64_t row_bytes,
                                        std::int64_t bits, int of_scale, int of_bias);

/// Steps that let f16 hold the f32 scale and bias of each 8-bit row, as some libraries need.
std::vector<PatternStep> with_short_mantissas(std::vector<PatternStep> steps,
                                              std::int64_t row_bytes);

void generate(Draw& draw, const CaseRequest& request, Case& test_case);
std::vector<Axis> axes(const Case& test_case);
/// The samples, each with its bags and their indices.
Axis sample_axis(const Case& test_case);
std::vector<Edit> simplifications(const Case& test_case);

std::vector<WorkloadGroup> workloads();

}  // namespace ops::table_bags
}  // namespace assay
