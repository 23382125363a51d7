/* Kernels for sum over all of an f32 tensor, which try assay's isolation and its flags. */
#include <assay/plugin.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int64_t count_of(const DLTensor* tensor) {
  int64_t count = 1;
  for (int d = 0; d < tensor->ndim; ++d) count *= tensor->shape[d];
  return count;
}

static AssayStatus sum_with(const AssayCall* call, float start, float smallest) {
  const DLTensor* self = assay_argument(call, "self")->tensors;
  float sum = start;
  for (int64_t i = 0; i < count_of(self); ++i) {
    const float term = ((const float*)self->data)[i];
    sum += fabsf(term) < smallest ? 0 : term;
  }
  *(float*)call->outputs[0].data = count_of(self) == 0 ? 0 : sum;
  return ASSAY_OK;
}

static AssayStatus serial(const AssayCall* call) { return sum_with(call, 0, 0); }
static AssayStatus flushes(const AssayCall* call) { return sum_with(call, 0, FLT_MIN); }
static AssayStatus keeps_minus_zero(const AssayCall* call) { return sum_with(call, -0.0F, 0); }
static AssayStatus declines(const AssayCall* call) { return call ? ASSAY_DECLINED : ASSAY_ERROR; }

static AssayStatus declines_at_first(const AssayCall* call) {
  static int calls;
  return ++calls <= 20 ? ASSAY_DECLINED : serial(call);
}

static AssayStatus prints(const AssayCall* call) {
  puts("chatter");
  fflush(stdout);
  fputs("chatter\n", stderr);
  return serial(call);
}

static AssayStatus exits(const AssayCall* call) {
  if (count_of(assay_argument(call, "self")->tensors) < 5) return serial(call);
  fputs("last words\n", stderr);
  _exit(0);
}

/* Fails on one call in all, whichever process makes it. */
static AssayStatus fails_once(const AssayCall* call) {
  return unlink("fail-once") == 0 ? ASSAY_ERROR : serial(call);
}

/* Says which process it is, so that a test can see it go. */
static AssayStatus sleeps(const AssayCall* call) {
  static int calls = 0;
  if (++calls < 50) return serial(call);
  FILE* file = fopen("sleeper", "w");
  if (file == NULL) return ASSAY_ERROR;
  fprintf(file, "%d\n", (int)getpid());
  fclose(file);
  for (;;) pause();
}

#define KERNEL(function) \
  {.op = "sum",          \
   .run = (function),    \
   .name = #function,    \
   .dtypes = "f32",      \
   .lacks = "dim",       \
   .contiguous_inputs = 1}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {
      KERNEL(serial),   KERNEL(flushes),    KERNEL(keeps_minus_zero),
      KERNEL(declines), KERNEL(prints),     KERNEL(exits),
      KERNEL(sleeps),   KERNEL(fails_once), KERNEL(declines_at_first)};
  static AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, sizeof kernels / sizeof *kernels, kernels};
  if (getenv("UNRULY_IS_NEWER")) plugin.version = ASSAY_PLUGIN_VERSION + 1;
  if (getenv("UNRULY_ABORTS")) abort();
  return &plugin;
}
