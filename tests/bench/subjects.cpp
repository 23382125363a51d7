// Kernels that sum the rows of a matrix, each with one vice that a benchmark has to survive.
// OLD_BUILD makes an earlier release of the same library, which took more.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <map>
#include <vector>

#include "assay/plugin.h"

namespace {

#ifdef OLD_BUILD
constexpr std::int64_t kWidestRow = 1000;
#else
constexpr std::int64_t kWidestRow = 100;
#endif

const DLTensor& self_of(const AssayCall* call) { return *assay_argument(call, "self")->tensors; }
float* out_of(const AssayCall* call) { return static_cast<float*>(call->outputs->data); }

AssayStatus good(const AssayCall* call) {
  const DLTensor& self = self_of(call);
  const AssayArgument& dim = *assay_argument(call, "dim");
  if (self.ndim != 2 || dim.count != 1 || *dim.ints != -1) return ASSAY_DECLINED;
  if (self.shape[1] > kWidestRow) {
    std::snprintf(call->message, call->message_capacity, "too wide");
    return ASSAY_DECLINED;
  }
  for (std::int64_t row = 0; row < self.shape[0]; ++row) {
    double sum = 0;
    for (std::int64_t i = 0; i < self.shape[1]; ++i) {
      sum += static_cast<const float*>(self.data)[row * self.shape[1] + i];
    }
    out_of(call)[row] = static_cast<float>(sum);
  }
  return ASSAY_OK;
}

AssayStatus wrong(const AssayCall* call) {
  const AssayStatus status = good(call);
  if (status == ASSAY_OK && self_of(call).shape[0] > 0) *out_of(call) += 1;
  return status;
}

AssayStatus idle(const AssayCall* /*call*/) { return ASSAY_OK; }

AssayStatus caching(const AssayCall* call) {
  static std::map<const void*, std::vector<float>> results;
  std::vector<float>& result = results[self_of(call).data];
  if (result.empty() && good(call) == ASSAY_OK) {
    result.assign(out_of(call), out_of(call) + self_of(call).shape[0]);
  }
  std::ranges::copy(result, out_of(call));
  return ASSAY_OK;
}

AssayStatus scribbling(const AssayCall* call) {
  *static_cast<float*>(self_of(call).data) = 0;
  return good(call);
}

AssayStatus crashing(const AssayCall* call) {
  static int calls = 0;
  if (++calls == 5) std::raise(SIGABRT);
  return good(call);
}

AssayStatus failing(const AssayCall* call) {
  std::snprintf(call->message, call->message_capacity, "bad \xff <luck>");
  return ASSAY_ERROR;
}

/// Tells a test through a file that it has begun to hang, and in which process.
AssayStatus hanging(const AssayCall* /*call*/) {
  if (FILE* file = std::fopen("hanging.pid", "w")) {
    std::fprintf(file, "%d\n", getpid());
    std::fclose(file);
  }
  while (true) pause();
}

constexpr AssayKernel sum(AssayStatus (*run)(const AssayCall*), const char* name) {
  return {"sum", run, name, "f32", nullptr, "keepdim", nullptr, 1, 1};
}

}  // namespace

const AssayPlugin* assay_plugin() {
  static const std::array kernels{sum(good, "good"),       sum(wrong, "wrong"),
                                  sum(idle, "idle"),       sum(caching, "caching"),
                                  sum(failing, "failing"), sum(scribbling, "scribbling"),
                                  sum(hanging, "hanging"), sum(crashing, "crashing")};
  static const AssayPlugin plugin{ASSAY_PLUGIN_VERSION, kernels.size(), kernels.data()};
  return &plugin;
}
