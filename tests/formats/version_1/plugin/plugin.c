/* A plug-in that sets or reads every member of version 1 of the interface, built against the copy
 * of that header beside it. It answers ASSAY_ERROR to a call that does not look as it did then. */
#include "assay/plugin.h"

#include <stdio.h>

static int tag;

#define REQUIRE(condition)                                             \
  if (!(condition)) {                                                  \
    snprintf(call->message, call->message_capacity, "%s", #condition); \
    return ASSAY_ERROR;                                                \
  }

static int is_contiguous(const DLTensor* tensor) {
  int64_t stride = 1;
  int matches = 1;
  for (int d = tensor->ndim - 1; d >= 0; stride *= tensor->shape[d--]) {
    matches &= tensor->shape[d] == 1 || tensor->strides[d] == stride;
  }
  return matches || stride == 0;
}

static int is_aligned(const DLTensor* tensor) {
  return (uintptr_t)tensor->data % 16 == 0 && tensor->byte_offset == 0;
}

static int has_type(const DLTensor* tensor, int code, int bits) {
  return tensor->dtype.code == code && tensor->dtype.bits == bits && tensor->dtype.lanes == 1 &&
         tensor->device.device_type == kDLCPU;
}

/* Sums only. It relies on each claim of its declaration. */
static AssayStatus bag(const AssayCall* call) {
  REQUIRE(strcmp(call->op, "embedding_bag") == 0 && call->user_data == &tag && !call->stream);
  REQUIRE(call->num_arguments == 9 && strcmp(call->arguments[4].name, "mode") == 0);
  REQUIRE(call->num_outputs == 4 && assay_argument(call, "offsets")->count == 1);
  REQUIRE(assay_argument(call, "per_sample_weights")->count == 0);
  REQUIRE(*assay_argument(call, "mode")->ints == 0);
  REQUIRE(*assay_argument(call, "padding_idx")->ints < 0);
  const DLTensor* weight = assay_argument(call, "weight")->tensors;
  const DLTensor* indices = assay_argument(call, "indices")->tensors;
  const DLTensor* offsets = assay_argument(call, "offsets")->tensors;
  const DLTensor* output = call->outputs;
  REQUIRE(has_type(weight, kDLFloat, 32) && has_type(indices, kDLInt, 64));
  REQUIRE(is_contiguous(weight) && is_contiguous(indices) && is_contiguous(offsets));
  REQUIRE(is_contiguous(output) && is_aligned(weight) && is_aligned(output));
  if (*assay_argument(call, "include_last_offset")->ints) return ASSAY_DECLINED;

  const int64_t bags = output->shape[0], width = output->shape[1];
  const int64_t* starts = offsets->data;
  const int64_t* rows = indices->data;
  for (int64_t b = 0; b < bags; ++b) {
    const int64_t end = b + 1 < bags ? starts[b + 1] : indices->shape[0];
    for (int64_t d = 0; d < width; ++d) {
      float sum = 0;
      for (int64_t i = starts[b]; i < end; ++i) sum += ((float*)weight->data)[rows[i] * width + d];
      ((float*)output->data)[b * width + d] = sum;
    }
  }
  return ASSAY_OK;
}

/* Fails, with the arguments of the types that a bag lacks as its message. */
static AssayStatus echo(const AssayCall* call) {
  const AssayArgument* reduction = assay_argument(call, "reduction");
  const AssayArgument* dim = assay_argument(call, "dim");
  snprintf(call->message, call->message_capacity, "%s over %d dims, the last %d",
           reduction ? reduction->string : call->op, (int)dim->count,
           dim->count > 0 ? (int)dim->ints[dim->count - 1] : 0);
  return ASSAY_ERROR;
}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {
      {.op = "embedding_bag",
       .run = bag,
       .name = "bag",
       .dtypes = "f32",
       .index_dtypes = "i64",
       .lacks = "mode per_sample_weights padding_idx",
       .required = "offsets",
       .contiguous_inputs = 1,
       .contiguous_outputs = 1,
       .alignment = 16,
       .num_outputs = 1,
       .device = kDLCPU,
       .user_data = &tag},
      {.op = "broadcasted_reduce", .run = echo, .name = "echo"},
      {.op = "sum", .run = echo, .name = "echo", .contiguous_inputs = 1}};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 3, kernels};
  return &plugin;
}
