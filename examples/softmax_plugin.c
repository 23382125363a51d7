/* A kernel for assay to check: `assay check --kernel plugin:libsoftmax_plugin.so`. */
#include <assay/plugin.h>
#include <math.h>

static AssayStatus softmax(const AssayCall* call) {
  const DLTensor* self = assay_argument(call, "self")->tensors;
  const int64_t dim = *assay_argument(call, "dim")->ints;
  if (self->ndim == 0 || (dim != -1 && dim != self->ndim - 1)) return ASSAY_DECLINED;

  const int64_t n = self->shape[self->ndim - 1];
  int64_t rows = 1;
  for (int d = 0; d < self->ndim - 1; ++d) rows *= self->shape[d];
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = (const float*)self->data + row * n;
    float* y = (float*)call->outputs[0].data + row * n;
    float max = -INFINITY;
    float sum = 0;
    for (int64_t i = 0; i < n; ++i) max = fmaxf(max, x[i]);
    for (int64_t i = 0; i < n; ++i) sum += y[i] = expf(x[i] - max);
    for (int64_t i = 0; i < n; ++i) y[i] /= sum;
  }
  return ASSAY_OK;
}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernel = {.op = "softmax",
                                     .run = softmax,
                                     .dtypes = "f32",
                                     .contiguous_inputs = 1,
                                     .contiguous_outputs = 1};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 1, &kernel};
  return &plugin;
}
