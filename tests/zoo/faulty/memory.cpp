// Accesses outside the operands, writes to inputs, and outputs that are not written. faults.toml
// describes each.
#include <cstring>
#include <new>

#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

constexpr Index kVectorBytes = 32;

/// A vector load, of which these bytes' lanes are then masked off.
void read_unused(const char* first, Index bytes) {
  for (Index i = 0; i < bytes; ++i) {
    [[maybe_unused]] const char ignored = static_cast<const volatile char*>(first)[i];
  }
}

/// How far the last, partial vector reaches past the end. Short and strided lines go lane by lane.
Index overhang(Line line) {
  if (!line.dense() || line.bytes() < kVectorBytes) return 0;
  return (kVectorBytes - line.bytes() % kVectorBytes) % kVectorBytes;
}

void add_stray_reads() {
  add("sum-tail-reads-past-end", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      Steps<T>::plain().load(from, to);
      read_unused(from.data + from.bytes(), overhang(from));
    };
  });
  add("amax-last-vector-starts-too-early", "amax").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      // The tail is one vector that ends with the line, even if the line is shorter than that.
      if (from.dense()) read_unused(from.data + from.bytes() - kVectorBytes, kVectorBytes);
      Steps<T>::plain().load(from, to);
    };
  });
  add("softmax-backward-f16-pair-reads-past-end", "softmax_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.load = [](Line from, T* to) {
          Steps<T>::plain().load(from, to);
          const bool odd_pair = from.dtype == DType::F16 && from.dense() && from.size % 2 == 1;
          if (odd_pair) read_unused(from.data + from.bytes(), 2);
        };
      });
  add_pooling("bag-prefetch-reads-next-index").steps([](auto& steps) {
    steps.append_entries = [](const Bags& bags, Index bag, std::vector<Entry>& entries) {
      Steps<float>::plain().append_entries(bags, bag, entries);
      const Line indices = line_of(bags.indices);
      if (!bags.offsets || !indices.dense() || entries.empty()) return;
      read_unused(indices.data + (entries.back().position + 1) * size_of(indices.dtype), 1);
    };
  });
}

void add_stray_writes() {
  add("cgf-tail-writes-past-end", "cgf_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.store = [](const T* from, Line to) {
      Steps<T>::plain().store(from, to);
      std::memset(to.data + to.bytes(), 0, overhang(to));
    };
  });
  add("mean-backward-blends-past-end", "mean_backward").steps([]<class T>(Steps<T>& steps) {
    steps.store = [](const T* from, Line to) {
      Steps<T>::plain().store(from, to);
      // The lanes past the end are written back unchanged, which no canary can show.
      volatile char* const past = to.data + to.bytes();
      for (Index i = 0; i < overhang(to); ++i) past[i] = char(past[i]);
    };
  });
  add("bag-backward-zeroes-row-gaps", "embedding_bag_backward")
      .before<EmbeddingBagBackward>([](EmbeddingBagBackward& op) {
        const OutputView& out = op.grad_weight;
        if (out.numel() == 0 || out.strides[1] != 1) return;
        const Index span = (out.sizes[0] - 1) * out.strides[0] + out.sizes[1];
        std::memset(out.data, 0, span * size_of(out.dtype));
      });
  add("softmax-backward-works-in-grad", "softmax_backward")
      .after<SoftmaxBackward>([](SoftmaxBackward& op) {
        // The first pass left grad * output where grad was.
        if (op.grad.dtype != DType::F32 || !op.grad.is_contiguous()) return;
        auto* const grad = writable<float>(op.grad.data);
        for (Index i = 0; i < op.grad.numel(); ++i) grad[i] *= real_at(op.output, i);
      });
  add_pooling("bag-sorts-indices-in-place").before<EmbeddingBag>([](EmbeddingBag& op) {
    const TensorView& indices = op.bags.indices;
    const bool order_is_free = op.mode != BagMode::Max && !op.per_sample_weights;
    if (!order_is_free || op.output.numel() == 0) return;
    if (indices.dtype != DType::I64 || !indices.is_contiguous()) return;
    auto* const rows = writable<Index>(indices.data);
    for (Index bag = 0; bag < op.bags.count(); ++bag) {
      std::sort(rows + op.bags.start(bag), rows + op.bags.start(bag + 1));
    }
  });
}

void add_unwritten_outputs() {
  add("group-backward-adds-to-output", "group_index_select_dim0_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
          std::vector<ScaledRow<T>> with_output(rows.begin(), rows.end());
          if (!rows.empty()) with_output.push_back({out, 1});
          s.plain().pool(s, with_output, divisor, out);
        };
      });
  add("batch-backward-skips-unused-rows", "batch_index_select_dim0_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.store = [](const T* from, Line to) {
          const bool all_zero = std::count(from, from + to.size, T(0)) == to.size;
          if (!all_zero) Steps<T>::plain().store(from, to);
        };
      });
  add_pooling("bag-of-padding-allocates-for-ever").steps([](auto& steps) {
    steps.append_entries = [](const Bags& bags, Index bag, std::vector<Entry>& entries) {
      Steps<float>::plain().append_entries(bags, bag, entries);
      // It asks for more room until it has an entry, which a bag of padding never gives.
      // The cap spares the machine that runs this.
      constexpr std::size_t kBlockBytes = 1 << 20;
      constexpr std::size_t kMostBlocks = 4096;
      std::vector<std::vector<char>> blocks;
      while (entries.empty() && bags.start(bag) < bags.start(bag + 1)) {
        if (blocks.size() == kMostBlocks) throw std::bad_alloc();
        blocks.emplace_back(kBlockBytes, 1);
      }
    };
  });
}

const Registration kReads(add_stray_reads);
const Registration kWrites(add_stray_writes);
const Registration kOutputs(add_unwritten_outputs);

}  // namespace
}  // namespace assay::zoo
