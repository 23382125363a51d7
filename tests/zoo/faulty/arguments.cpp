// Modes and flags that are mishandled, and validation that is missing. faults.toml describes each.
#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

template <class T>
void divide_by_length_with_padding(Steps<T>& steps) {
  steps.bag_divisor = [](const Bags& bags, Index bag, Index) {
    return bags.start(bag + 1) - bags.start(bag);
  };
}

void add_flags() {
  const auto count_padding = [](auto& steps) { divide_by_length_with_padding(steps); };
  add_pooling("bag-mean-counts-padding").steps(count_padding);
  add("sparse-mean-counts-padding", "embedding_bag_sparse_backward").steps(count_padding);
  add_pooling("bag-padding-zero-means-none").before<EmbeddingBag>([](EmbeddingBag& op) {
    if (op.bags.padding_idx == 0) op.bags.padding_idx = -1;
  });
  add_pooling("bag-negative-padding-wraps").before<EmbeddingBag>([](EmbeddingBag& op) {
    if (op.bags.padding_idx < -1) op.bags.padding_idx += op.weight.sizes[0];
  });
  add_pooling("bag-sample-weights-restart-per-bag").steps([](auto& steps) {
    steps.append_entries = [](const Bags& bags, Index bag, std::vector<Entry>& entries) {
      Steps<float>::plain().append_entries(bags, bag, entries);
      for (Entry& entry : entries) entry.position -= bags.start(bag);
    };
  });
  add_pooling("bag-sample-weights-shift-past-padding").steps([](auto& steps) {
    steps.append_entries = [](const Bags& bags, Index bag, std::vector<Entry>& entries) {
      Steps<float>::plain().append_entries(bags, bag, entries);
      Index position = bags.start(bag);
      for (Entry& entry : entries) entry.position = position++;
    };
  });
  add_pooling("bag-offsets-read-as-index-dtype").before<EmbeddingBag>([](EmbeddingBag& op) {
    std::optional<TensorView>& offsets = op.bags.offsets;
    if (offsets && offsets->is_contiguous() && op.bags.indices.dtype == DType::I32) {
      offsets->dtype = DType::I32;
    }
  });
  add("bag-backward-mean-ignores-frequency", "embedding_bag_backward")
      .before<EmbeddingBagBackward>([](EmbeddingBagBackward& op) {
        if (op.mode == BagMode::Mean) op.scale_grad_by_freq = false;
      });
  add("sparse-keeps-padding", "embedding_bag_sparse_backward")
      .before<EmbeddingBagSparseBackward>(
          [](EmbeddingBagSparseBackward& op) { op.bags.padding_idx = -1; });
  add("sample-weights-gradient-for-padding", "embedding_bag_per_sample_weights_backward")
      .before<EmbeddingBagPerSampleWeightsBackward>([](auto& op) { op.bags.padding_idx = -1; });
  add("batch-ignores-permute", "batch_index_select_dim0")
      .before<BatchIndexSelect>(
          [](BatchIndexSelect& op) { op.tables.permute_output_dim_0_1 = false; });
  add("batch-backward-ignores-permute", "batch_index_select_dim0_backward")
      .before<BatchIndexSelectBackward>([](auto& op) { op.tables.permute_output_dim_0_1 = false; });
  add("group-uses-first-index-dtype", "group_index_select_dim0")
      .before<GroupIndexSelect>([](GroupIndexSelect& op) {
        static std::vector<TensorView> all;
        all.assign(op.indices_group.begin(), op.indices_group.end());
        for (TensorView& indices : all) indices.dtype = all[0].dtype;
        op.indices_group = all;
      });
  add("amin-i8-compared-unsigned", "amin").before<Reduce>([](Reduce& op) {
    if (op.self.dtype == DType::I8) op.self.dtype = op.out.dtype = DType::U8;
  });
  add("broadcast-bool-sum-counts", "broadcasted_reduce")
      .before<BroadcastedReduce>([](BroadcastedReduce& op) {
        if (op.self.dtype == DType::Bool) op.self.dtype = op.out.dtype = DType::U8;
      });
  add("broadcast-backward-min-runs-max", "broadcasted_reduce_backward")
      .before<BroadcastedReduceBackward>([](BroadcastedReduceBackward& op) {
        if (is_extremum(op.reduction)) op.reduction = Reduction::Max;
      });
  add("mean-refuses-dim-of-scalar", "mean").before<Reduce>([](Reduce& op) {
    for (const Index dim : op.dim) {
      if (dim < -op.self.rank() || dim >= op.self.rank()) {
        throw InvalidArgument("dim", " is out of range");
      }
    }
  });
}

void check_rows(const TensorView& indices, Index end, Index lowest, Index highest) {
  for (Index i = 0; i < end; ++i) {
    const Index row = integer_at(indices, i);
    if (row < lowest || row > highest) throw InvalidArgument("indices", " is out of range");
  }
}

void add_missing_validation() {
  add_pooling("bag-accepts-index-of-row-count").validation<EmbeddingBag>([](EmbeddingBag& op) {
    validate(op);
    EmbeddingBag lenient = op;
    ++lenient.weight.sizes[0];
    validate_values(lenient);
  });
  add_pooling("bag-accepts-decreasing-offsets").validation<EmbeddingBag>([](EmbeddingBag& op) {
    validate(op);
    const Bags& bags = op.bags;
    if (!bags.offsets || bags.count() == 0) return validate_values(op);
    if (bags.start(0) != 0) throw InvalidArgument("offsets", "[0] must be 0");
    check_rows(*bags.offsets, bags.offsets->numel(), 0, bags.indices.numel());
    check_rows(bags.indices, bags.indices.numel(), 0, op.weight.sizes[0] - 1);
  });
  add_pooling("bag-last-bag-runs-to-the-end").before<EmbeddingBag>([](EmbeddingBag& op) {
    if (!op.bags.offsets || !op.bags.include_last_offset) return;
    --op.bags.offsets->sizes[0];
    op.bags.include_last_offset = false;
  });
  add("group-accepts-negative-index", "group_index_select_dim0")
      .validation<GroupIndexSelect>([](GroupIndexSelect& op) {
        validate(op);
        for (std::size_t k = 0; k < op.out.size(); ++k) {
          check_rows(op.indices_group[k], op.indices_group[k].numel(),
                     std::numeric_limits<Index>::min(), op.input_group[k].sizes[0] - 1);
        }
      });
  add("batch-checks-against-tallest-table", "batch_index_select_dim0")
      .validation<BatchIndexSelect>([](BatchIndexSelect& op) {
        validate(op);
        Index tallest = 0;
        for (const Index rows : op.tables.input_rows) tallest = std::max(tallest, rows);
        check_rows(op.tables.indices, op.tables.indices.numel(), 0, tallest - 1);
      });
  add("softmax-wraps-any-dim", "softmax").validation<Softmax>([](Softmax& op) {
    op.dim %= std::max(op.self.rank(), 1);
    validate(op);
  });
  add("log-softmax-backward-trusts-saved-shape", "log_softmax_backward")
      .validation<SoftmaxBackward>([](SoftmaxBackward& op) {
        if (op.output.rank() == op.grad.rank()) op.output.sizes = op.grad.sizes;
        validate(op);
      });
}

const Registration kFlags(add_flags);
const Registration kValidation(add_missing_validation);

}  // namespace
}  // namespace assay::zoo
