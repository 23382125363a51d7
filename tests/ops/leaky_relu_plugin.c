/* Two kernels for an op with a float option. The second ignores that option. */
#include "assay/plugin.h"

static AssayStatus apply(const AssayCall* call, float slope) {
  const DLTensor* x = assay_argument(call, "x")->tensors;
  int64_t count = 1;
  for (int d = 0; d < x->ndim; ++d) count *= x->shape[d];
  const float* in = x->data;
  float* out = call->outputs->data;
  for (int64_t i = 0; i < count; ++i) out[i] = in[i] > 0 ? in[i] : in[i] * slope;
  return ASSAY_OK;
}

static AssayStatus right(const AssayCall* call) {
  return apply(call, (float)assay_float(call, "slope"));
}

static AssayStatus fixed_slope(const AssayCall* call) { return apply(call, 0.01F); }

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {
      {"leaky_relu", right, "right", "f32", .contiguous_inputs = 1, .contiguous_outputs = 1},
      {"leaky_relu", fixed_slope, "fixed", "f32", .contiguous_inputs = 1, .contiguous_outputs = 1}};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 2, kernels};
  return &plugin;
}
