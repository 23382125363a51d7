#include <fmt/format.h>
#include <fmt/ranges.h>

#include "assay/ops/reduce.hpp"
#include "ops/common/workloads.hpp"
#include "ops/reduce/reduce.hpp"

namespace assay::ops::reduce {
namespace {

const Dims kLast{-1}, kFirst{0};

WorkloadRow row(const Dims& sizes, const Dims& dims, const Storage& data,
                std::vector<std::string> case_words) {
  case_words.push_back("dim=" + to_string(dims));
  const std::string detail = dims.empty()       ? "to a scalar"
                             : dims.size() == 1 ? dim_detail(static_cast<int>(dims[0]))
                                                : fmt::format("dims {}", fmt::join(dims, ","));
  return {shape_text(sizes), words({detail, data.detail()}), words(case_words)};
}

WorkloadRow forward(const std::string& op, const Dims& sizes, const Dims& dims,
                    const Storage& data = {}) {
  return row(sizes, dims, data, {op, data.input("self", sizes, "normal(1,0,1)")});
}

WorkloadRow backward(const std::string& op, const Dims& sizes, const Dims& dims,
                     const Storage& data = {}) {
  const Dims reduced = reduced_sizes(sizes, dim_mask(dims, sizes.size()), false);
  const std::string saved = op == "sum" || op == "mean"
                                ? "input_sizes=" + to_string(sizes)
                                : words({data.input("self", sizes, "normal(1,0,1)"),
                                         data.layout("result", reduced) + ":forward"});
  return row(sizes, dims, data,
             {op + "_backward", data.input("grad", reduced, "normal(2,0,1)"), saved,
              data.output("grad_input", sizes)});
}

WorkloadGroup last_dim() {
  WorkloadGroup family{"reduce, f32 last dim"};
  for (const std::string op : {"amax", "amin", "sum", "mean"}) {
    for (const Dims& sizes : last_dim_shapes()) {
      family.rows.push_back(forward(op, sizes, kLast));
      family.rows.back().is_quick = (op == "amax" || op == "sum") && sizes == kScores;
    }
    family.rows.push_back(forward(op, {67108864}, {}));
  }
  family.rows.insert(family.rows.end(),
                     {forward("sum", {12, 50257}, kLast),
                      forward("sum", kLogits, kLast, kMisaligned), forward("sum", kTiny, kLast)});
  return family;
}

WorkloadGroup awkward() {
  WorkloadGroup family{"reduce, awkward"};
  for (const std::string op : {"amax", "amin", "sum", "mean"}) {
    family.rows.insert(family.rows.end(),
                       {forward(op, kSquare, kFirst), forward(op, {500000, 8}, kLast),
                        forward(op, {64, 256, 196}, {0, 2}), forward(op, kSquare, kLast, kF16),
                        forward(op, kLogits, kLast, kBF16)});
  }
  family.rows.insert(
      family.rows.end(),
      {quick(forward("amin", kScores, kFirst)), quick(forward("mean", kScores, kFirst, kBF16)),
       forward("sum", {4, 48, 3000}, {1}), forward("amax", {8, 30, 2500}, {1}),
       forward("amax", kSquare, kFirst, kMisaligned), forward("amax", kTiny, kFirst)});
  return family;
}

WorkloadGroup gradients() {
  WorkloadGroup family{"reduce backward"};
  for (const std::string op : {"amax", "amin", "sum", "mean"}) {
    family.rows.insert(family.rows.end(),
                       {quick(backward(op, kScores, kLast)), backward(op, kSquare, kFirst)});
  }
  family.rows.insert(family.rows.end(), {backward("amax", kSquare, kFirst, kMisaligned),
                                         backward("amax", kTiny, kLast)});
  return family;
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  using enum GpuRank;
  const Dims tall{32768, 4096};
  return {with_rows(last_dim(), {for_gpu(First, forward("sum", tall, kLast)),
                                 for_gpu(Second, forward("amax", {131072, 4096}, kLast)),
                                 for_gpu(Last, forward("mean", {2048, 50257}, kLast)),
                                 for_gpu(Last, forward("sum", {100000000}, {}))}),
          with_rows(awkward(), {for_gpu(Second, forward("sum", tall, kFirst)),
                                for_gpu(Last, forward("amin", {32768, 8192}, kLast, kBF16)),
                                for_gpu(Last, forward("sum", {16777216, 8}, kLast))}),
          with_rows(gradients(), {for_gpu(Second, backward("amax", kGpuSquare, kLast)),
                                  for_gpu(Last, backward("sum", tall, kLast))})};
}

}  // namespace assay::ops::reduce
