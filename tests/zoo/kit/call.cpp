#include "kit/call.hpp"

namespace assay::zoo {
namespace {

DType dtype_of(DLDataType type) {
  switch (type.code) {
    case kDLBool: return DType::Bool;
    case kDLUInt: return DType::U8;
    case kDLBfloat: return DType::BF16;
    case kDLFloat: return type.bits == 16 ? DType::F16 : type.bits == 32 ? DType::F32 : DType::F64;
    default:
      if (type.bits <= 16) return type.bits == 8 ? DType::I8 : DType::I16;
      return type.bits == 32 ? DType::I32 : DType::I64;
  }
}

OutputView view_of(const DLTensor& tensor) {
  const auto dims = [&](const std::int64_t* values) {
    return Dims(std::span(values, static_cast<std::size_t>(tensor.ndim)));
  };
  return {tensor.data, dtype_of(tensor.dtype), dims(tensor.shape), dims(tensor.strides)};
}

OutputView without_data(const TensorType& type) {
  return {nullptr, type.dtype, type.sizes, contiguous_strides(type.sizes)};
}

/// Of "sum", "mean", "amax" or "amin".
Reduction reduction_of(std::string_view op) {
  return to_reduction(op.starts_with('a') ? op.substr(1) : op);
}

SoftmaxKind softmax_kind(std::string_view op) {
  if (op == "softmax") return SoftmaxKind::Plain;
  return op == "log_softmax" ? SoftmaxKind::Log : SoftmaxKind::Cgf;
}

NormKind norm_kind(std::string_view op) {
  return op == "rms_norm" ? NormKind::Rms : NormKind::Layer;
}

}  // namespace

CallReader::CallReader(const AssayCall& call, bool first_output_only)
    : call_(call), first_output_only_(first_output_only) {
  for (std::int64_t i = 0; i < call.num_outputs; ++i) outputs_.push_back(view_of(call.outputs[i]));
}

const AssayArgument& CallReader::argument(const char* name) const {
  const AssayArgument* const found = assay_argument(&call_, name);
  if (found == nullptr) throw InvalidArgument(name, " is not among the call's arguments");
  return *found;
}

std::optional<TensorView> CallReader::optional_tensor(const char* name) const {
  const AssayArgument* const found = assay_argument(&call_, name);
  if (found == nullptr || found->count == 0) return std::nullopt;
  return view_of(found->tensors[0]);
}

TensorView CallReader::tensor(const char* name) const {
  const std::optional<TensorView> view = optional_tensor(name);
  if (!view) throw InvalidArgument(name, " is missing");
  return *view;
}

std::span<const TensorView> CallReader::tensors(const char* name) {
  const AssayArgument& list = argument(name);
  std::vector<TensorView>& views = lists_.emplace_back(list.count);
  for (std::int64_t i = 0; i < list.count; ++i) views[i] = view_of(list.tensors[i]);
  return views;
}

std::span<const std::int64_t> CallReader::integers(const char* name) const {
  const AssayArgument& list = argument(name);
  return {list.ints, static_cast<std::size_t>(list.count)};
}

const OutputView& CallReader::output(std::size_t i) const {
  if (i >= outputs_.size()) throw InvalidArgument("outputs", " has too few tensors");
  return outputs_[i];
}

Bags CallReader::bags() const {
  return {tensor("indices"), optional_tensor("offsets"), integer("include_last_offset") != 0,
          integer("padding_idx")};
}

TableBatch CallReader::tables() const {
  return {tensor("indices"), integers("input_num_indices"), integers("input_rows"),
          integers("input_columns"), integer("permute_output_dim_0_1") != 0};
}

EmbeddingBag CallReader::read_embedding_bag() const {
  EmbeddingBag op{tensor("weight"), bags(), to_bag_mode(integer("mode")),
                  optional_tensor("per_sample_weights"), output(0)};
  const auto types = output_types(op);
  op.offset2bag = first_output_only_ ? without_data(types[1]) : output(1);
  op.bag_size = first_output_only_ ? without_data(types[2]) : output(2);
  op.max_indices = first_output_only_ ? without_data(types[3]) : output(3);
  return op;
}

AnyOp CallReader::read_table_op(std::string_view op) {
  TableBags bags{tensor("indices"), tensor("offsets")};
  if (op.ends_with("per_sample_weights_backward")) {
    return TableBatchedEmbeddingBagPerSampleWeightsBackward{tensor("grad"), tensors("weights"),
                                                            bags, output(0)};
  }
  bags.mode = to_table_mode(integer("mode"));
  bags.per_sample_weights = optional_tensor("per_sample_weights");
  if (op.starts_with("quantized"))
    return QuantizedEmbeddingBag{tensors("weights"), integer("bits"), bags, output(0)};
  if (op.ends_with("backward")) {
    return TableBatchedEmbeddingBagBackward{tensor("grad"), bags, integers("table_rows"),
                                            integers("table_widths"), outputs_};
  }
  if (!op.ends_with("update")) return TableBatchedEmbeddingBag{tensors("weights"), bags, output(0)};
  for (const AssayArgument* list : {&argument("weights"), &argument("state")}) {
    for (std::int64_t i = 0; i < list->count; ++i) outputs_.push_back(view_of(list->tensors[i]));
  }
  const std::size_t tables = argument("weights").count;
  return TableBatchedEmbeddingBagUpdate{std::span(outputs_).first(tables),
                                        std::span(outputs_).subspan(tables),
                                        tensor("grad"),
                                        bags,
                                        assay_float(&call_, "lr"),
                                        to_optimizer(argument("optimizer").string),
                                        assay_float(&call_, "eps")};
}

AnyOp CallReader::read_forward(std::string_view op) {
  if (op == "embedding_bag") return read_embedding_bag();
  if (op == "batch_index_select_dim0") {
    return BatchIndexSelect{tensor("inputs"), tables(), output(0)};
  }
  if (op == "group_index_select_dim0") {
    return GroupIndexSelect{tensors("input_group"), tensors("indices_group"), outputs_};
  }
  if (op == "broadcasted_reduce") {
    return BroadcastedReduce{tensor("self"), integer("dim"),
                             to_reduction(argument("reduction").string), output(0)};
  }
  if (op.ends_with("_norm")) {
    return Norm{norm_kind(op),
                tensor("self"),
                optional_tensor("weight"),
                optional_tensor("bias"),
                assay_float(&call_, "eps"),
                output(0)};
  }
  if (op.ends_with("softmax")) {
    return Softmax{softmax_kind(op), tensor("self"), integer("dim"), output(0)};
  }
  return Reduce{reduction_of(op), tensor("self"), Dims(integers("dim")), integer("keepdim") != 0,
                output(0)};
}

AnyOp CallReader::read_backward(std::string_view op) {
  if (op == "group_index_select_dim0") {
    return GroupIndexSelectBackward{tensors("grad_group"), tensors("indices_group"),
                                    integers("input_rows"), outputs_};
  }
  if (op.ends_with("_norm")) {
    return NormBackward{.kind = norm_kind(op),
                        .self = tensor("self"),
                        .weight = optional_tensor("weight"),
                        .bias = optional_tensor("bias"),
                        .eps = assay_float(&call_, "eps"),
                        .grad_out = tensor("grad_out"),
                        .grad_self = output(0),
                        .grad_weight = output(1),
                        .grad_bias = op == "rms_norm" ? OutputView{} : output(2)};
  }
  const TensorView grad = tensor("grad");
  const std::optional<TensorView> self = optional_tensor("self");
  if (op == "embedding_bag") {
    return EmbeddingBagBackward{grad,
                                bags(),
                                integer("num_weights"),
                                to_bag_mode(integer("mode")),
                                integer("scale_grad_by_freq") != 0,
                                optional_tensor("per_sample_weights"),
                                optional_tensor("max_indices"),
                                output(0)};
  }
  if (op == "embedding_bag_sparse") {
    return EmbeddingBagSparseBackward{grad,
                                      bags(),
                                      integer("num_weights"),
                                      to_bag_mode(integer("mode")),
                                      optional_tensor("per_sample_weights"),
                                      output(0),
                                      output(1),
                                      output(2)};
  }
  if (op == "embedding_bag_per_sample_weights") {
    return EmbeddingBagPerSampleWeightsBackward{grad, tensor("weight"), bags(), output(0)};
  }
  if (op == "batch_index_select_dim0") return BatchIndexSelectBackward{grad, tables(), output(0)};
  if (op == "broadcasted_reduce") {
    return BroadcastedReduceBackward{grad, tensor("self"), integer("dim"),
                                     to_reduction(argument("reduction").string), output(0)};
  }
  if (op.ends_with("softmax")) {
    return SoftmaxBackward{softmax_kind(op), grad,     tensor("output"), self,
                           integer("dim"),   output(0)};
  }
  return ReduceBackward{reduction_of(op),
                        grad,
                        self ? self->sizes : Dims(integers("input_sizes")),
                        Dims(integers("dim")),
                        integer("keepdim") != 0,
                        self,
                        optional_tensor("result"),
                        output(0)};
}

AnyOp CallReader::read() {
  constexpr std::string_view kSuffix = "_backward";
  const std::string_view op = call_.op;
  if (op.starts_with("table_batched") || op.starts_with("quantized")) return read_table_op(op);
  if (!op.ends_with(kSuffix)) return read_forward(op);
  return read_backward(op.substr(0, op.size() - kSuffix.size()));
}

}  // namespace assay::zoo
