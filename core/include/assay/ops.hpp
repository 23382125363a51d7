#pragma once

#include <variant>

#include "assay/error.hpp"
#include "assay/ops/batch_index_select.hpp"
#include "assay/ops/broadcasted_reduce.hpp"
#include "assay/ops/embedding_bag.hpp"
#include "assay/ops/group_index_select.hpp"
#include "assay/ops/norm.hpp"
#include "assay/ops/reduce.hpp"
#include "assay/ops/softmax.hpp"
#include "assay/ops/table_bags.hpp"

// An op is a struct of views and options, which a back end's `run(op)` carries out. Each has these
// functions, which throw InvalidArgument:
//
//   output_types(op)     Checks the inputs' shapes and dtypes, and gives those of the outputs. It
//                        reads no data and ignores the output views, so it can come first.
//   validate(op)         The same checks, and that the output views fit.
//   validate_values(op)  After validate, for ops with indices: checks each index and offset.
//
// `run` does all of this validation itself.

/// The one list of the op structs, from which each back end declares its `run`. A kernel's own file
/// includes only its family's header, so that a new op does not rebuild it.
// clang-format off
#define ASSAY_FOR_EACH_OP(X) \
  X(EmbeddingBag) \
  X(EmbeddingBagBackward) \
  X(EmbeddingBagSparseBackward) \
  X(EmbeddingBagPerSampleWeightsBackward) \
  X(TableBatchedEmbeddingBag) \
  X(TableBatchedEmbeddingBagBackward) \
  X(TableBatchedEmbeddingBagPerSampleWeightsBackward) \
  X(QuantizedEmbeddingBag) \
  X(TableBatchedEmbeddingBagUpdate) \
  X(Reduce) \
  X(ReduceBackward) \
  X(BroadcastedReduce) \
  X(BroadcastedReduceBackward) \
  X(Softmax) \
  X(SoftmaxBackward) \
  X(BatchIndexSelect) \
  X(BatchIndexSelectBackward) \
  X(GroupIndexSelect) \
  X(GroupIndexSelectBackward) \
  X(Norm) \
  X(NormBackward)
// clang-format on

namespace assay {
namespace detail {

template <class Ignored, class... Ops>
using VariantOfRest = std::variant<Ops...>;

}  // namespace detail

/// A std::variant of all the op structs.
#define ASSAY_AFTER_COMMA(Op) , Op
using AnyOp = detail::VariantOfRest<void ASSAY_FOR_EACH_OP(ASSAY_AFTER_COMMA)>;
#undef ASSAY_AFTER_COMMA

}  // namespace assay
