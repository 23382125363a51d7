#include <fmt/format.h>

#include <array>

#include "assay/ops/embedding_bag.hpp"
#include "ops/common/workloads.hpp"
#include "ops/embedding_bag/embedding_bag.hpp"

namespace assay::ops::embedding_bag {
namespace {

constexpr int kRagged = 0;

struct Bag {
  Dims table;
  int length = 40;  ///< Of each bag. Ragged bags have 100 indices on average.
  BagMode mode = BagMode::Sum;
  bool weighted = false;
  bool zipf = false;
  bool padded = false;
  Storage data{};
  std::int64_t bags = 2048;

  Dims indices() const { return {bags * (length == kRagged ? 100 : length)}; }
  Dims pooled() const { return {bags, table[1]}; }

  std::string weight() const { return data.input("weight", table, "normal(1,0,1)"); }
  std::string grad() const { return data.input("grad", pooled(), "normal(5,0,1)"); }

  std::string lookups() const {
    return fmt::format("indices=i64{}:{} offsets=i64[{}]:{}{}", to_string(indices()),
                       zipf ? "zipf(2,1.15)" : "index(2)", bags,
                       length == kRagged ? "ragged(3,0.01,1)" : "even",
                       padded ? " padding_idx=0" : "");
  }

  std::string pooling() const {
    return words({fmt::format("mode={}", static_cast<int>(mode)),
                  weighted ? data.input("per_sample_weights", indices(), "uniform(4,0,1)") : ""});
  }

  WorkloadRow row(const std::vector<std::string>& case_words,
                  const std::string& detail = "") const {
    constexpr std::array kModes{"sum", "mean", "max"};
    return {shape_text(table),
            words({weighted ? "weighted" : "", kModes.at(static_cast<std::size_t>(mode)),
                   length == kRagged ? fmt::format("{} ragged", bags)
                                     : fmt::format("{}x{}", bags, length),
                   zipf ? "zipf" : "", padded ? "padded" : "", detail, data.detail()}),
            words(case_words)};
  }
};

WorkloadRow forward(const Bag& bag) {
  return bag.row({"embedding_bag", bag.weight(), bag.lookups(), bag.pooling(),
                  bag.data.output("output", bag.pooled())});
}

WorkloadRow backward(const Bag& bag, bool by_frequency = false) {
  const std::string winners =
      fmt::format("max_indices=i64{}:index(6):forward", to_string(bag.pooled()));
  return bag.row(
      {"embedding_bag_backward", bag.grad(), bag.lookups(),
       fmt::format("num_weights={}", bag.table[0]), bag.pooling(),
       bag.mode == BagMode::Max ? winners : "", by_frequency ? "scale_grad_by_freq=true" : "",
       bag.data.output("grad_weight", bag.table)},
      by_frequency ? "by frequency" : "");
}

WorkloadRow sparse_backward(const Bag& bag) {
  return bag.row({"embedding_bag_sparse_backward", bag.grad(), bag.lookups(),
                  fmt::format("num_weights={}", bag.table[0]), bag.pooling()});
}

WorkloadRow weights_backward(const Bag& bag) {
  return bag.row(
      {"embedding_bag_per_sample_weights_backward", bag.grad(), bag.weight(), bag.lookups()});
}

const Dims kSmall{10000, 64}, kLong{2000000, 64}, kWide{1000000, 128}, kOdd{500000, 36};
const Dims kTrained{100000, 64}, kTinyTable{50, 16};

WorkloadGroup fast_path() {
  WorkloadGroup family{"bag, FBGEMM path"};
  for (const Dims& table : {kSmall, kLong, kWide, kOdd}) {
    for (const int length : {1, 20, 40, kRagged}) {
      family.rows.push_back(forward({table, length}));
      family.rows.back().is_quick = table == kWide && length == 40;
    }
    family.rows.insert(
        family.rows.end(),
        {forward({.table = table, .zipf = true}), forward({table, 20, BagMode::Mean}),
         forward({.table = table, .length = 20, .weighted = true}),
         forward({.table = table, .data = kF16}), forward({.table = table, .data = kBF16})});
  }
  family.rows.insert(
      family.rows.end(),
      {quick(forward({.table = kSmall, .length = 20, .mode = BagMode::Mean, .data = kBF16})),
       forward({.table = kOdd, .length = kRagged, .weighted = true, .zipf = true, .data = kF16}),
       forward({.table = kSmall, .data = kMisaligned}),
       forward({.table = kWide, .data = kMisaligned}),
       forward({.table = kTinyTable, .length = 5, .bags = 4})});
  return family;
}

WorkloadGroup other_paths() {
  constexpr BagMode kMax = BagMode::Max;
  return {
      "bag, other paths",
      {forward({kSmall, 40, kMax}), forward({kLong, 20, kMax}), quick(forward({kWide, 40, kMax})),
       forward({kOdd, kRagged, kMax}), forward({.table = kWide, .mode = kMax, .zipf = true}),
       forward({.table = kWide, .mode = kMax, .data = kBF16}),
       forward({.table = kSmall, .padded = true}), forward({.table = kWide, .padded = true}),
       forward({.table = kLong, .mode = BagMode::Mean, .zipf = true, .padded = true}),
       forward({.table = kSmall, .data = kF64}), forward({.table = kOdd, .data = kF64}),
       forward({.table = kWide, .mode = kMax, .data = kMisaligned}),
       forward({.table = kTinyTable, .length = 5, .mode = kMax, .bags = 4})}};
}

WorkloadGroup gradients() {
  return {"bag backward",
          {quick(backward({kTrained, 20})), backward({kTrained, 20, BagMode::Mean}),
           backward({kTrained, 20, BagMode::Max}),
           backward({.table = kTrained, .length = 20, .zipf = true}),
           backward({.table = kTrained, .length = 20, .zipf = true}, true),
           backward({.table = kTrained, .length = kRagged, .weighted = true}),
           backward({.table = kTrained, .length = 20, .data = kBF16}),
           quick(sparse_backward({kTrained, 20})), quick(weights_backward({kTrained, 20})),
           weights_backward({.table = kTrained, .zipf = true}),
           backward({.table = kTrained, .length = 20, .data = kMisaligned}),
           backward({.table = kTinyTable, .length = 5, .bags = 4})}};
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  using enum GpuRank;
  // A GPU's cache holds a twentieth of this table, so few lookups are served from there.
  const Dims huge{2000000, 128};
  constexpr std::int64_t kBags = 32768;
  const Bag trained{.table = kWide, .length = 20, .bags = kBags};
  Bag of_maxima = trained, skewed = trained;
  of_maxima.mode = BagMode::Max;
  skewed.zipf = true;
  return {
      with_rows(fast_path(),
                {for_gpu(First, forward({.table = huge, .bags = kBags})),
                 for_gpu(Second, forward({.table = huge, .length = kRagged, .bags = 8192})),
                 for_gpu(Last, forward({.table = huge, .data = kBF16, .bags = kBags})),
                 for_gpu(Last, forward({.table = kWide, .length = 16384, .bags = 64}))}),
      with_rows(other_paths(),
                {for_gpu(Second, forward({.table = huge, .mode = BagMode::Max, .bags = kBags}))}),
      with_rows(gradients(),
                {for_gpu(First, backward(trained)), for_gpu(Second, backward(of_maxima)),
                 for_gpu(Last, backward(skewed)), for_gpu(Last, sparse_backward(trained)),
                 for_gpu(Last, weights_backward(trained))})};
}

}  // namespace assay::ops::embedding_bag
