/* A plug-in that uses what version 2 of the interface added, built against the copy of that header
 * beside it. Its claims are on the second entry, so the size of an entry matters too. */
#include "assay/plugin.h"

#include <stdio.h>

/* Fails, with a message that describes its operands. */
static AssayStatus echo(const AssayCall* call) {
  const DLTensor* self = assay_argument(call, "self")->tensors;
  snprintf(call->message, call->message_capacity, "stride %d, %s, float %g", (int)self->strides[0],
           self->data == call->outputs->data ? "in place" : "apart", assay_float(call, "dim"));
  return ASSAY_ERROR;
}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {{.op = "softmax", .run = echo, .name = "plain"},
                                        {.op = "softmax",
                                         .run = echo,
                                         .name = "claims",
                                         .supports = "in-place negative-strides concurrent-calls"}};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 2, kernels};
  return &plugin;
}
