#pragma once

#include <variant>

#include "assay/error.hpp"
#include "assay/ops/batch_index_select.hpp"
#include "assay/ops/broadcasted_reduce.hpp"
#include "assay/ops/embedding_bag.hpp"
#include "assay/ops/group_index_select.hpp"
#include "assay/ops/reduce.hpp"
#include "assay/ops/softmax.hpp"

// An op is a struct of views and options, which a back end's `run(op)` carries out. Each has these
// functions, which throw InvalidArgument:
//
//   output_types(op)     Checks the inputs' shapes and dtypes, and gives those of the outputs. It
//                        reads no data and ignores the output views, so it can come first.
//   validate(op)         The same checks, and that the output views fit.
//   validate_values(op)  After validate, for ops with indices: checks each index and offset.
//
// `run` does all of this validation itself.
namespace assay {

using AnyOp =
    std::variant<EmbeddingBag, EmbeddingBagBackward, EmbeddingBagSparseBackward,
                 EmbeddingBagPerSampleWeightsBackward, Reduce, ReduceBackward, BroadcastedReduce,
                 BroadcastedReduceBackward, Softmax, SoftmaxBackward, BatchIndexSelect,
                 BatchIndexSelectBackward, GroupIndexSelect, GroupIndexSelectBackward>;

}  // namespace assay
