/* Sums over all of an f32 tensor that go wrong only through state, threads or claimed layouts. */
#include <assay/plugin.h>
#include <fenv.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const DLTensor* input_of(const AssayCall* call) {
  return assay_argument(call, "self")->tensors;
}

static int64_t count_of(const DLTensor* tensor) {
  int64_t count = 1;
  for (int d = 0; d < tensor->ndim; ++d) count *= tensor->shape[d];
  return count;
}

static float element(const DLTensor* tensor, int64_t position, int keeps_signs) {
  int64_t offset = 0;
  for (int d = tensor->ndim - 1; d >= 0; position /= tensor->shape[d--]) {
    const int64_t stride = tensor->strides[d];
    offset += position % tensor->shape[d] * (keeps_signs || stride >= 0 ? stride : 0);
  }
  return ((const float*)tensor->data)[offset];
}

static float sum_of(const DLTensor* tensor, int64_t begin, int64_t end, int keeps_signs) {
  float sum = 0;
  for (int64_t i = begin; i < end; ++i) sum += element(tensor, i, keeps_signs);
  return sum;
}

static AssayStatus store(const AssayCall* call, float sum) {
  *(float*)call->outputs[0].data = sum;
  return ASSAY_OK;
}

static AssayStatus right(const AssayCall* call) {
  return store(call, sum_of(input_of(call), 0, count_of(input_of(call)), 1));
}

static AssayStatus clamps_strides(const AssayCall* call) {
  return store(call, sum_of(input_of(call), 0, count_of(input_of(call)), 0));
}

static AssayStatus global_workspace(const AssayCall* call) {
  static volatile float workspace;
  workspace = sum_of(input_of(call), 0, count_of(input_of(call)), 1);
  usleep(200);
  return store(call, workspace);
}

/* It splits the work for as many threads as it may have, and may get just one. */
static AssayStatus trusts_thread_count(const AssayCall* call) {
  const int64_t count = count_of(input_of(call)), parts = omp_get_max_threads();
  float sum = 0;
#pragma omp parallel reduction(+ : sum)
  sum += sum_of(input_of(call), count * omp_get_thread_num() / parts,
                count * (omp_get_thread_num() + 1) / parts, 1);
  return store(call, sum);
}

/* The plan is kept under the rank, but depends on the sizes. */
static AssayStatus caches_by_rank(const AssayCall* call) {
  static int64_t counts[17];
  const int64_t count = count_of(input_of(call));
  int64_t* const planned = &counts[input_of(call)->ndim];
  if (*planned == 0) *planned = count;
  return store(call, sum_of(input_of(call), 0, count < *planned ? count : *planned, 1));
}

static AssayStatus rounds_up_afterwards(const AssayCall* call) {
  right(call);
  fesetround(FE_UPWARD);
  return ASSAY_OK;
}

static void* write_later(void* output) {
  usleep(50000);
  *(volatile float*)output = 12345;
  return NULL;
}

static AssayStatus leaves_a_thread(const AssayCall* call) {
  pthread_t thread;
  pthread_create(&thread, NULL, write_later, call->outputs[0].data);
  pthread_detach(thread);
  return right(call);
}

static AssayStatus traps(const AssayCall* call) {
  if (count_of(input_of(call)) > 2) __builtin_trap(); /* The line of the crash. */
  return right(call);
}

static AssayStatus spins(const AssayCall* call) {
  static volatile int is_done = 0;
  while (!is_done) continue; /* The line of the hang. */
  return right(call);
}

/* Overwrites every shared mapping that is not an operand, as a wild pointer might. */
static AssayStatus scribbles(const AssayCall* call) {
  FILE* const maps = fopen("/proc/self/maps", "r");
  char line[512];
  while (maps != NULL && fgets(line, sizeof line, maps)) {
    void *begin = NULL, *end = NULL;
    if (strstr(line, "rw-s") && strstr(line, "/dev/zero") &&
        sscanf(line, "%p-%p", &begin, &end) == 2 && (char*)end - (char*)begin > 100000)
      memset(begin, 0x7F, (size_t)((char*)end - (char*)begin));
  }
  if (maps != NULL) fclose(maps);
  return right(call);
}

static AssayStatus counts_cores(const AssayCall* call) {
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  ++threads;
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  printf("%d threads on %d cores\n", threads, CPU_COUNT(&cores));
  return right(call);
}

#define KERNEL(function, claims) \
  {.op = "sum",                  \
   .run = (function),            \
   .name = #function,            \
   .dtypes = "f32",              \
   .lacks = "dim",               \
   .supports = (claims)}

const AssayPlugin* assay_plugin(void) {
  static const AssayKernel kernels[] = {KERNEL(right, "negative-strides concurrent-calls"),
                                        KERNEL(clamps_strides, "negative-strides"),
                                        KERNEL(global_workspace, "concurrent-calls"),
                                        KERNEL(trusts_thread_count, "concurrent-calls"),
                                        KERNEL(caches_by_rank, NULL),
                                        KERNEL(rounds_up_afterwards, NULL),
                                        KERNEL(leaves_a_thread, NULL),
                                        KERNEL(traps, NULL),
                                        KERNEL(spins, NULL),
                                        KERNEL(scribbles, NULL),
                                        KERNEL(counts_cores, NULL)};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, sizeof kernels / sizeof *kernels,
                                     kernels};
  return &plugin;
}
