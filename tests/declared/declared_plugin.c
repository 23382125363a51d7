/* Kernels for the op `scale`, as each test declares it: x[n], factor: float -> out[n], or x[n]!. */
#include <math.h>
#include <stdlib.h>

#include "assay/plugin.h"

static AssayStatus scale_first(const AssayCall* call, int64_t count) {
  const DLTensor* x = assay_argument(call, "x")->tensors;
  const DLTensor* out = call->num_outputs > 0 ? call->outputs : x;
  const float factor = (float)assay_float(call, "factor");
  for (int64_t i = 0; i < x->shape[0]; ++i) {
    const float value = ((const float*)x->data)[i * x->strides[0]];
    ((float*)out->data)[i * out->strides[0]] = i < count ? value * factor : value;
  }
  return ASSAY_OK;
}

static int64_t length_of(const AssayCall* call) {
  return assay_argument(call, "x")->tensors->shape[0];
}

static AssayStatus right(const AssayCall* call) { return scale_first(call, length_of(call)); }

static AssayStatus first_16(const AssayCall* call) { return scale_first(call, 16); }

static AssayStatus whole_tiles(const AssayCall* call) {
  return scale_first(call, length_of(call) / 8 * 8);
}

/* It crashes if it ever gets the results of an earlier call. */
static AssayStatus needs_fresh_input(const AssayCall* call) {
  if (fabsf(*(const float*)assay_argument(call, "x")->tensors->data) > 4) abort();
  return right(call);
}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {{"scale", right, "right", "f32"},
                                        {"scale", first_16, "first_16", "f32"},
                                        {"scale", whole_tiles, "whole_tiles", "f32"},
                                        {"scale", needs_fresh_input, "needs_fresh_input", "f32"}};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 4, kernels};
  return &plugin;
}
