#include "ops/common/workloads.hpp"
#include "ops/norms/norms.hpp"

namespace assay::ops::norms {
namespace {

WorkloadRow norm_row(const std::string& op, const Dims& sizes, const Storage& data,
                     bool is_offset = false) {
  const Dims row{sizes[1]};
  const bool is_backward = op.ends_with("_backward");
  return {shape_text(sizes), words({data.detail(), is_offset ? "mean 10" : ""}),
          words({op, data.input("self", sizes, is_offset ? "normal(1,10,1)" : "normal(1,0,1)"),
                 data.input("weight", row, "normal(2,1,0.2)"),
                 op.starts_with("layer") ? data.input("bias", row, "normal(3,0,0.2)") : "",
                 is_backward ? data.input("grad_out", sizes, "normal(4,0,1)") : "",
                 data.output(is_backward ? "grad_self" : "out", sizes)})};
}

WorkloadRow transposed_row() {
  return {"512x1024", "transposed",
          "rms_norm self=f32[512,1024]s[1,512]:normal(1,0,1) weight=f32[1024]:normal(2,1,0.2)"};
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  // Operands in each level of the cache and in memory, and rows that fit in L1 and that do not.
  const Dims token{1, 384}, wide_token{1, 8192}, tokens{16, 4096}, sentence{128, 384},
      prompt{512, 768}, narrow{8192, 384}, wide{1024, 8192}, few_wide{64, 8192}, batch{2048, 1024};
  WorkloadGroup forward{"norms"}, backward{"norms backward"};
  for (const std::string op : {"rms_norm", "layer_norm"}) {
    const std::string_view quick_dtype = op == "rms_norm" ? "bf16" : "f32";
    for (const Storage& data : {Storage{}, kBF16}) {
      for (const Dims& sizes : {token, wide_token, tokens, prompt, narrow, wide}) {
        forward.rows.push_back(norm_row(op, sizes, data));
        forward.rows.back().is_quick = sizes == prompt && data.dtype == quick_dtype;
      }
      for (const Dims& sizes : {token, sentence, few_wide, batch}) {
        backward.rows.push_back(norm_row(op + "_backward", sizes, data));
        backward.rows.back().is_quick = sizes == sentence && data.dtype == quick_dtype;
      }
    }
  }
  forward.rows.push_back(norm_row("rms_norm", prompt, kMisaligned));
  forward.rows.push_back(norm_row("layer_norm", prompt, {}, true));
  forward.rows.push_back(norm_row("layer_norm", {1, 524288}, {}));
  forward.rows.push_back(transposed_row());
  backward.rows.push_back(norm_row("layer_norm_backward", sentence, kMisaligned));

  using enum GpuRank;
  // A gradient is judged whole and on one core, so its rows are as small as the suite permits.
  const Dims training{5376, 4096};
  return {with_rows(forward, {for_gpu(First, norm_row("rms_norm", {16384, 8192}, kBF16)),
                              for_gpu(First, norm_row("layer_norm", kGpuSquare, {})),
                              for_gpu(Last, norm_row("layer_norm", {131072, 768}, kBF16))}),
          with_rows(backward, {for_gpu(Second, norm_row("rms_norm_backward", training, {})),
                               for_gpu(Last, norm_row("layer_norm_backward", training, {}))})};
}

}  // namespace assay::ops::norms
