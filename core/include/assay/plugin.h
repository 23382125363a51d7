/* The C interface through which assay loads a kernel library: `--kernel plugin:LIB.so`.
 * It needs only DLPack's header. docs/plugins.md is the guide. */
#ifndef ASSAY_PLUGIN_H
#define ASSAY_PLUGIN_H

#include <stdint.h>
#include <string.h>

/* In quotes, to find the copy that is installed beside this file. */
#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-nullptr): this header is C. */

/* assay goes on loading plug-ins that were built against any earlier version. */
#define ASSAY_PLUGIN_VERSION 2

typedef enum {
  ASSAY_OK = 0,
  ASSAY_DECLINED = 1, /* The kernel does not take this case. It is counted, and is no failure. */
  ASSAY_ERROR = 2     /* Right for invalid input, and a failure otherwise. */
} AssayStatus;

/* One argument of the op's schema. The members that do not fit its type are null. */
typedef struct {
  const char* name;
  int64_t count;           /* Of `tensors` or `ints`. An absent optional tensor has 0. */
  const DLTensor* tensors; /* Tensor, Tensor? and Tensor[]. byte_offset is 0; strides is set. */
  const int64_t* ints;     /* int, bool and int[]. */
  const char* string;      /* str. A float's value is in AssayCall.floats. */
} AssayArgument;

typedef struct {
  const char* op;
  int64_t num_arguments;
  const AssayArgument* arguments; /* All of the schema's, in its order. */
  int64_t num_outputs;
  const DLTensor* outputs; /* Allocated by assay. */
  void* user_data;         /* From the kernel's declaration. */
  void* stream;            /* The cudaStream_t to queue work on. Null on the CPU. */
  char* message;           /* Room for the reason for a status other than ASSAY_OK. */
  int64_t message_capacity;
  const double* floats; /* One for each of `arguments`: its value if it is a float, or else 0. */
} AssayCall;

/* A kernel and the cases that it takes. From `name` to `device`, zero means no restriction.
 * Lists are names with spaces between them, such as "f32 bf16". */
typedef struct {
  const char* op;
  AssayStatus (*run)(const AssayCall* call);
  const char* name;         /* Tells apart several kernels for one op: `plugin:LIB.so:NAME`. */
  const char* dtypes;       /* Of the data. */
  const char* index_dtypes; /* Of indices and offsets. */
  const char* lacks;        /* Arguments that it takes only when absent or at their default. */
  const char* required;     /* Optional tensors that it cannot do without. */
  int32_t contiguous_inputs;
  int32_t contiguous_outputs;
  int32_t alignment;   /* Of each operand's first element: a power of two up to 64 bytes. */
  int32_t num_outputs; /* It writes only this many leading outputs. */
  int32_t device;      /* kDLCPU, for which zero stands too, or kDLCUDA. */
  void* user_data;
  /* Since version 2: any of "in-place negative-strides concurrent-calls". Null claims none. */
  const char* supports;
} AssayKernel;

typedef struct {
  int32_t version; /* ASSAY_PLUGIN_VERSION */
  int32_t num_kernels;
  const AssayKernel* kernels;
} AssayPlugin;

/* The one function that a plug-in exports. What it returns must stay valid. */
__attribute__((visibility("default"))) const AssayPlugin* assay_plugin(void);

/* The argument called `name`, or null if the schema has none. */
static inline const AssayArgument* assay_argument(const AssayCall* call, const char* name) {
  for (int64_t i = 0; i < call->num_arguments; ++i) {
    if (strcmp(call->arguments[i].name, name) == 0) return &call->arguments[i];
  }
  return NULL;
}

/* The value of the float argument called `name`, which the schema must have. */
static inline double assay_float(const AssayCall* call, const char* name) {
  return call->floats[assay_argument(call, name) - call->arguments];
}

/* NOLINTEND(modernize-use-nullptr) */

#ifdef __cplusplus
}
#endif

#endif
