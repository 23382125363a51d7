// Strides that are ignored, and alignment that is taken for granted. faults.toml describes each.
#include <cstring>

#include "kit/catalog.hpp"
#include "kit/packed.hpp"

namespace assay::zoo {
namespace {

constexpr Index kVectorBytes = 16;
using Vector = float __attribute__((vector_size(kVectorBytes), may_alias));

bool is_aligned(const char* address, Index bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

/// One aligned vector move. Only x86 traps by itself, so elsewhere the trap is spelt out.
void move_aligned(const char* from, char* to) {
#ifndef __x86_64__
  if (!is_aligned(from, kVectorBytes) || !is_aligned(to, kVectorBytes)) __builtin_trap();
#endif
  *reinterpret_cast<volatile Vector*>(to) = *reinterpret_cast<const volatile Vector*>(from);
}

template <class T>
void load_f32_with_aligned_vectors(Line from, T* to) {
  Index i = 0;
  for (; from.dtype == DType::F32 && from.dense() && i + 4 <= from.size; i += 4) {
    Vector vector;
    move_aligned(from.at(i), reinterpret_cast<char*>(&vector));
    for (int lane = 0; lane < 4; ++lane) to[i + lane] = vector[lane];
  }
  Steps<T>::plain().load(from.part(i, from.size - i), to + i);
}

/// Treats the dims from `first` to `last` as one, whatever their strides.
void merge_dims(TensorView& view, int first, int last) {
  for (int d = last - 1; d >= first; --d) view.strides[d] = view.strides[d + 1] * view.sizes[d + 1];
}

void add_strides() {
  add("softmax-output-assumed-dense", "softmax").before<Softmax>([](Softmax& op) {
    assume_contiguous(op.out);
  });
  add("sum-backward-grad-assumed-dense", "sum_backward")
      .before<ReduceBackward>([](ReduceBackward& op) { assume_contiguous(op.grad); });
  add("log-softmax-backward-shares-strides", "log_softmax_backward")
      .before<SoftmaxBackward>([](SoftmaxBackward& op) { op.output.strides = op.grad.strides; });
  add("cgf-backward-self-assumed-dense", "cgf_softmax_backward")
      .before<SoftmaxBackward>([](SoftmaxBackward& op) { assume_contiguous(*op.self); });
  add_pooling("bag-indices-assumed-dense").before<EmbeddingBag>([](EmbeddingBag& op) {
    assume_contiguous(op.bags.indices);
  });
  add("bag-max-indices-assumed-dense", "embedding_bag").before<EmbeddingBag>([](EmbeddingBag& op) {
    assume_contiguous(op.max_indices);
  });
  add("sparse-sample-weights-assumed-dense", "embedding_bag_sparse_backward")
      .before<EmbeddingBagSparseBackward>([](EmbeddingBagSparseBackward& op) {
        if (op.per_sample_weights) assume_contiguous(*op.per_sample_weights);
      });
  add("broadcast-grad-taken-for-dense", "broadcasted_reduce_backward")
      .before<BroadcastedReduceBackward>([](BroadcastedReduceBackward& op) {
        // The fast path asks for a stride of "at most 1".
        const int last = op.grad.rank() - 1;
        if (last >= 0 && op.grad.strides[last] <= 1) op.grad.strides[last] = 1;
      });
  add("group-merges-trailing-dims", "group_index_select_dim0")
      .before<GroupIndexSelect>([](GroupIndexSelect& op) {
        static std::vector<TensorView> inputs;
        inputs.assign(op.input_group.begin(), op.input_group.end());
        for (TensorView& input : inputs) merge_dims(input, 1, input.rank() - 1);
        op.input_group = inputs;
      });
  add("sum-merges-dims-above-rank-5", "sum").before<Reduce>([](Reduce& op) {
    merge_dims(op.self, 0, op.self.rank() - 5);
  });
}

void add_alignment() {
  add("sum-aligned-load", "sum").steps([](auto& steps) {
    steps.load = load_f32_with_aligned_vectors;
  });
  add("bag-aligned-load-of-odd-rows", "embedding_bag")
      .claims({.contiguous_inputs = 1, .alignment = kVectorBytes, .num_outputs = 1})
      .steps([](auto& steps) { steps.load = load_f32_with_aligned_vectors; });
  add("group-checks-only-source-alignment", "group_index_select_dim0")
      .steps([]<class T>(Steps<T>& steps) {
        steps.copy = [](Line from, Line to) {
          const bool streams = from.dense() && to.dense() && from.bytes() >= 256 &&
                               is_aligned(from.data, kVectorBytes);
          if (!streams) return Steps<T>::plain().copy(from, to);
          Index done = 0;
          for (; done + kVectorBytes <= from.bytes(); done += kVectorBytes) {
            move_aligned(from.data + done, to.data + done);
          }
          std::memcpy(to.data + done, from.data + done, from.bytes() - done);
        };
      });
  add("softmax-bf16-pairs-misaligned", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      // Reading by 32-bit word drops the address's low bits.
      const bool paired = from.dtype == DType::BF16 && from.dense() && from.size >= 16;
      if (paired && !is_aligned(from.data, 4)) from.data -= 2;
      Steps<T>::plain().load(from, to);
    };
  });
  add("mean-peel-counts-bytes-as-f32", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      if (!from.dense() || from.size < 32) return Steps<T>::plain().load(from, to);
      const Index head_bytes = -reinterpret_cast<std::uintptr_t>(from.data) % kVectorBytes;
      const Index head = head_bytes / 4;
      Steps<T>::plain().load(from.part(0, head), to);
      Line body = from.part(0, from.size - head_bytes / size_of(from.dtype));
      body.data += head_bytes;
      Steps<T>::plain().load(body.part(0, std::min(body.size, from.size - head)), to + head);
    };
  });
}

const Registration kStrides(add_strides);
const Registration kAlignment(add_alignment);

}  // namespace
}  // namespace assay::zoo
