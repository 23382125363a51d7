#include <fmt/format.h>

#include "ops/common/workloads.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay::ops::softmax {
namespace {

WorkloadGroup last_dim() {
  WorkloadGroup family{"softmax, last dim"};
  for (const std::string op : {"softmax", "log_softmax"}) {
    for (const Dims& sizes : last_dim_shapes()) {
      family.rows.push_back(softmax_row(op, sizes, -1));
      family.rows.back().is_quick = sizes == (op == "softmax" ? kLogits : kScores);
    }
    for (const Dims& sizes : {Dims{4096, 64}, kSquare, kLogits}) {
      family.rows.push_back(softmax_row(op, sizes, -1, kBF16));
    }
  }
  family.rows.insert(family.rows.end(), {softmax_row("softmax", kLogits, -1, kF16),
                                         softmax_row("softmax", kLogits, -1, kMisaligned),
                                         softmax_row("softmax", kTiny, -1)});
  return family;
}

WorkloadGroup awkward() {
  const Dims narrow{500000, 8}, images{8, 3, 256, 256}, one_row{1, 4194304};
  return {"softmax, awkward",
          {softmax_row("softmax", kSquare, 0), softmax_row("softmax", narrow, -1),
           quick(softmax_row("softmax", images, 1)), softmax_row("softmax", one_row, -1),
           softmax_row("log_softmax", kSquare, 0), softmax_row("log_softmax", narrow, -1),
           softmax_row("log_softmax", images, 1), softmax_row("log_softmax", one_row, -1),
           softmax_row("softmax", kSquare, 0, kBF16),
           softmax_row("softmax", kSquare, 0, kMisaligned), softmax_row("softmax", kTiny, 0)}};
}

WorkloadGroup gradients() {
  WorkloadGroup family{"softmax backward"};
  for (const Dims& sizes : last_dim_shapes()) {
    family.rows.push_back(softmax_backward_row("softmax", sizes, -1));
    family.rows.back().is_quick = sizes == kScores;
  }
  family.rows.insert(family.rows.end(), {quick(softmax_backward_row("log_softmax", kScores, -1)),
                                         softmax_backward_row("log_softmax", kSquare, -1),
                                         softmax_backward_row("log_softmax", kLogits, -1),
                                         softmax_backward_row("softmax", kLogits, -1, kBF16),
                                         softmax_backward_row("softmax", kLogits, -1, kMisaligned),
                                         softmax_backward_row("softmax", kTiny, -1)});
  return family;
}

/// The approximation is meant for inputs in [-1,1].
const char* logits_for(const std::string& op) {
  return op == "cgf_softmax" ? "uniform(1,-1,1)" : "normal(1,0,1)";
}

}  // namespace

WorkloadRow softmax_row(const std::string& op, const Dims& sizes, int dim, const Storage& data) {
  return {shape_text(sizes), words({dim_detail(dim), data.detail()}),
          words({op, data.input("self", sizes, logits_for(op)), fmt::format("dim={}", dim),
                 data.output("out", sizes)})};
}

WorkloadRow softmax_backward_row(const std::string& op, const Dims& sizes, int dim,
                                 const Storage& data) {
  // On the largest shape, the reference's forward pass would take longer than the rest of the row.
  const bool is_huge = op == "softmax" && product(sizes) > kSquare[0] * kSquare[1];
  const std::string output = is_huge ? data.input("output", sizes, "uniform(1,0,0.0005)")
                                     : data.input("output", sizes, logits_for(op)) + ":forward";
  return {shape_text(sizes), words({dim_detail(dim), data.detail()}),
          words({op + "_backward", data.input("grad", sizes, "normal(2,0,1)"), output,
                 op == "cgf_softmax" ? data.input("self", sizes, logits_for(op)) : "",
                 fmt::format("dim={}", dim), data.output("grad_input", sizes)})};
}

std::vector<WorkloadGroup> workloads() {
  using enum GpuRank;
  return {with_rows(last_dim(), {for_gpu(First, softmax_row("softmax", kGpuSquare, -1)),
                                 for_gpu(First, softmax_row("softmax", {1024, 128256}, -1, kBF16)),
                                 for_gpu(Second, softmax_row("log_softmax", {2048, 50257}, -1)),
                                 for_gpu(Last, softmax_row("softmax", {1048576, 64}, -1))}),
          with_rows(awkward(), {for_gpu(Second, softmax_row("softmax", {4096, 16384}, 0)),
                                for_gpu(Last, softmax_row("softmax", {8388608, 8}, -1))}),
          with_rows(gradients(),
                    {for_gpu(First, softmax_backward_row("softmax", kGpuSquare, -1)),
                     for_gpu(Last, softmax_backward_row("log_softmax", {6144, 4096}, -1))})};
}

}  // namespace assay::ops::softmax
