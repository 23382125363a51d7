#include <fmt/format.h>

#include "ops/broadcasted_reduce/broadcasted_reduce.hpp"
#include "ops/common/workloads.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay::ops::broadcasted_reduce {
namespace {

// cgf_softmax is built on the same kernels, so its rows are in these groups.
using softmax::softmax_backward_row;
using softmax::softmax_row;

WorkloadRow row(const std::string& op, const std::string& reduction, const Dims& sizes, int dim,
                const Storage& data, const std::string& other_operands) {
  // Factors near 1 keep a long product away from overflow and from slow subnormals.
  const char* pattern = reduction == "prod" ? "uniform(1,0.99,1.01)" : "normal(1,0,1)";
  return {shape_text(sizes), words({reduction, dim_detail(dim), data.detail()}),
          words({op, data.input("self", sizes, pattern),
                 fmt::format("dim={} reduction={}", dim, reduction), other_operands})};
}

WorkloadRow forward(const std::string& reduction, const Dims& sizes, int dim,
                    const Storage& data = {}) {
  return row("broadcasted_reduce", reduction, sizes, dim, data, data.output("out", sizes));
}

WorkloadRow backward(const std::string& reduction, const Dims& sizes, int dim,
                     const Storage& data = {}) {
  return row("broadcasted_reduce_backward", reduction, sizes, dim, data,
             words({data.input("grad", sizes, "normal(2,0,1)"), data.output("grad_input", sizes)}));
}

WorkloadGroup forwards() {
  WorkloadGroup family{"broadcasted_reduce and cgf_softmax"};
  for (const Dims& sizes : last_dim_shapes()) {
    for (const int dim : {-1, 0}) {
      for (WorkloadRow each :
           {forward("sum", sizes, dim), softmax_row("cgf_softmax", sizes, dim)}) {
        each.is_quick = sizes == kScores && dim == -1;
        family.rows.push_back(each);
      }
    }
  }
  family.rows.insert(
      family.rows.end(),
      {forward("max", kSquare, -1), forward("min", kSquare, 0), forward("mean", kLogits, -1),
       forward("prod", kScores, -1), forward("sum", {4, 40, 5000}, 1),
       forward("sum", kLogits, -1, kBF16), softmax_row("cgf_softmax", kLogits, -1, kBF16),
       forward("sum", kLogits, -1, kMisaligned),
       softmax_row("cgf_softmax", kLogits, -1, kMisaligned), forward("sum", kTiny, -1),
       softmax_row("cgf_softmax", kTiny, -1)});
  return family;
}

WorkloadGroup gradients() {
  return {"broadcasted_reduce and cgf_softmax backward",
          {quick(backward("sum", kScores, -1)), backward("mean", kSquare, 0),
           backward("max", kSquare, -1), backward("prod", kScores, -1),
           quick(softmax_backward_row("cgf_softmax", kScores, -1)),
           softmax_backward_row("cgf_softmax", kLogits, -1),
           softmax_backward_row("cgf_softmax", kSquare, 0),
           backward("sum", kScores, -1, kMisaligned), backward("sum", kTiny, -1)}};
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  using enum GpuRank;
  return {with_rows(forwards(), {for_gpu(First, softmax_row("cgf_softmax", kGpuSquare, -1)),
                                 for_gpu(Second, forward("sum", kGpuSquare, -1))}),
          with_rows(gradients(),
                    {for_gpu(Second, backward("max", kGpuSquare, -1)),
                     for_gpu(Last, softmax_backward_row("cgf_softmax", {4096, 4096}, -1))})};
}

}  // namespace assay::ops::broadcasted_reduce
