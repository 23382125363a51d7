// Tile remainders, counters and launch limits that are too small, and empty input. faults.toml
// describes each.
#include <omp.h>

#include <cstdlib>

#include "kit/catalog.hpp"
#include "kit/packed.hpp"

namespace assay::zoo {
namespace {

constexpr Index kGridLimit = 65535;

void limited_grid(Index count, const Work& work) { work(0, std::min(count, kGridLimit)); }

/// Input of up to one tile takes another path, which is right.
Index whole_tiles(Index size, Index tile) { return size <= tile ? size : size / tile * tile; }

template <Index kTile, class T>
T sum_of_whole_tiles(const Steps<T>& s, Values<T> x) {
  return s.plain().sum(s, x.first(whole_tiles(std::ssize(x), kTile)));
}

void add_thresholds() {
  add("softmax-drops-tile-remainder", "softmax").steps([](auto& steps) {
    steps.sum = sum_of_whole_tiles<1024>;
  });
  add("sample-weights-drop-tile-remainder", "embedding_bag_per_sample_weights_backward")
      .steps([](auto& steps) { steps.sum = sum_of_whole_tiles<64>; });
  add("batch-drops-tile-remainder", "batch_index_select_dim0").steps([]<class T>(Steps<T>& steps) {
    steps.copy = [](Line from, Line to) {
      const Index size = whole_tiles(from.size, 1024);
      Steps<T>::plain().copy(from.part(0, size), to.part(0, size));
    };
  });
  add("log-softmax-backward-misses-a-tail-case", "log_softmax_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.sum = [](const Steps<T>& s, Values<T> x) {
          // After the 32-wide loop come tails of 16, 8, 4, 2 and 1, and 16 is tested with > for >=.
          const bool skipped = x.size() > 32 && x.size() % 32 == 16;
          return s.plain().sum(s, x.first(x.size() - (skipped ? 16 : 0)));
        };
      });
  add("amax-full-last-tile-taken-for-empty", "amax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) {
      constexpr std::size_t kTile = 2048;
      const std::size_t tiles = (x.size() + kTile - 1) / kTile;
      const std::size_t last = tiles == 1 ? x.size() : x.size() % kTile;
      return Steps<T>::plain().extremum(x.first((tiles - 1) * kTile + last), max);
    };
  });
  add("group-backward-long-run-overwrites", "group_index_select_dim0_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
          constexpr std::size_t kSegment = 32;
          for (; rows.size() > kSegment; rows = rows.subspan(kSegment)) {
            s.plain().pool(s, rows.first(kSegment), divisor, out);
          }
          s.plain().pool(s, rows, divisor, out);
        };
      });
  add("threads-drop-remainder", "broadcasted_reduce").steps([](auto& steps) {
    steps.grid = [](Index count, const Work& work) {
#pragma omp parallel if (count >= kThreadedItems)
      {
        const Index share = count / omp_get_num_threads();
        work(share * omp_get_thread_num(), share * (omp_get_thread_num() + 1));
      }
    };
  });
  add("group-launches-16-members", "group_index_select_dim0")
      .before<GroupIndexSelect>([](GroupIndexSelect& op) {
        op.out = op.out.first(std::min<std::size_t>(op.out.size(), 16));
      });
  add("batch-asserts-2048-columns", "batch_index_select_dim0").steps([]<class T>(Steps<T>& steps) {
    steps.copy = [](Line from, Line to) {
      if (from.size > 2048) std::abort();
      Steps<T>::plain().copy(from, to);
    };
  });
}

void add_limits() {
  const auto limit_grid = [](auto& steps) { steps.grid = limited_grid; };
  add("log-softmax-grid-limit-on-slices", "log_softmax").steps(limit_grid);
  add("sum-backward-grid-limit-on-slices", "sum_backward").steps(limit_grid);
  add_pooling("bag-grid-limit-on-bags").steps(limit_grid);
  add("batch-grid-limit-on-indices", "batch_index_select_dim0").steps(limit_grid);
  add("bag-backward-grid-limit-on-rows", "embedding_bag_backward").steps(limit_grid);
  add("group-grid-limit-on-columns", "group_index_select_dim0").steps([]<class T>(Steps<T>& steps) {
    steps.copy = [](Line from, Line to) {
      const Index size = std::min(from.size, kGridLimit);
      Steps<T>::plain().copy(from.part(0, size), to.part(0, size));
    };
  });

  const auto count_in_16_bits = []<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>&, T value, Index n) { return value / T(std::uint16_t(n)); };
  };
  add("mean-count-in-uint16", "mean").steps(count_in_16_bits);
  add("amax-backward-ties-in-uint16", "amax_backward").steps(count_in_16_bits);
  add_pooling("bag-length-in-uint16").steps([]<class T>(Steps<T>& steps) {
    steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
      s.plain().pool(s, rows.first(std::uint16_t(rows.size())), divisor, out);
    };
  });
  add_pooling("bag-row-in-uint16").steps([](auto& steps) {
    steps.append_entries = [](const Bags& bags, Index bag, std::vector<Entry>& entries) {
      Steps<float>::plain().append_entries(bags, bag, entries);
      for (Entry& entry : entries) entry.row = std::uint16_t(entry.row);
    };
  });
  add("cgf-uint16-loop-never-ends", "cgf_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>&, Values<T> x) {
      volatile T total = 0;  // Or the compiler may assume that the loop ends.
      // NOLINTNEXTLINE(bugprone-too-small-loop-variable): the fault.
      for (std::uint16_t i = 0; i < x.size(); ++i) total = total + x[i];
      return T(total);
    };
  });
}

void add_32_bit_offsets() {
  add("bag-element-offset-in-int32", "embedding_bag")
      .claims({.contiguous_inputs = 1, .contiguous_outputs = 1, .num_outputs = 1})
      .steps([](auto& steps) {
        steps.row_bytes = [](Index row, Index pitch, Index size) {
          return static_cast<std::int32_t>(row * pitch) * size;
        };
      });
  add("group-byte-offset-in-uint32", "group_index_select_dim0").steps([](auto& steps) {
    steps.row_bytes = [](Index row, Index pitch, Index size) -> Index {
      return static_cast<std::uint32_t>(row * pitch * size);
    };
  });
  add("batch-byte-offset-in-int32", "batch_index_select_dim0")
      .claims({.contiguous_inputs = 1, .contiguous_outputs = 1})
      .steps([](auto& steps) {
        steps.row_bytes = [](Index row, Index pitch, Index size) -> Index {
          return static_cast<std::int32_t>(row * pitch * size);
        };
      });
}

void add_empty_input() {
  add("mean-of-nothing-is-zero", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>&, T sum, Index n) { return sum / T(std::max<Index>(n, 1)); };
  });
  add_pooling("bag-empty-left-unwritten").steps([]<class T>(Steps<T>& steps) {
    steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
      if (!rows.empty()) s.plain().pool(s, rows, divisor, out);
    };
  });
  add_pooling("bag-mean-of-only-padding-is-nan").steps([]<class T>(Steps<T>& steps) {
    steps.bag_divisor = [](const Bags& bags, Index bag, Index entries) -> Index {
      return bags.start(bag) == bags.start(bag + 1) ? 1 : entries;
    };
    steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
      if (!rows.empty()) return s.plain().pool(s, rows, divisor, out);
      s.store(std::vector<T>(out.size, s.divide(s, 0, divisor)).data(), out);
    };
  });
  add("offset2bag-misses-empty-bags", "embedding_bag").after<EmbeddingBag>([](EmbeddingBag& op) {
    // A running sum over marks at the bags' starts, where two marks in one place count once.
    Index marks = -1;
    for (Index bag = 0; bag < op.bags.count(); ++bag) {
      const Index end = op.bags.start(bag + 1);
      if (op.bags.start(bag) < end) ++marks;
      for (Index i = op.bags.start(bag); i < end; ++i) set_integer(op.offset2bag, i, marks);
    }
  });
  add("bag-backward-empty-max-goes-to-row-0", "embedding_bag_backward")
      .before<EmbeddingBagBackward>([](EmbeddingBagBackward& op) {
        if (op.mode != BagMode::Max || op.num_weights == 0) return;
        static Packed winners;
        const OutputView& rows = winners.fill_from(*op.max_indices);
        for (Index i = 0; i < rows.numel(); ++i) {
          set_integer(rows, i, std::max<Index>(integer_at(rows, i), 0));
        }
        op.max_indices = rows;
      });
  add("log-softmax-asserts-elements", "log_softmax").before<Softmax>([](Softmax& op) {
    const bool has_slices = slice_count(op.self.sizes, dim_mask({op.dim}, op.self.rank())) > 0;
    if (has_slices && op.self.numel() == 0) std::abort();
  });
  add("batch-refuses-table-without-indices", "batch_index_select_dim0")
      .before<BatchIndexSelect>([](BatchIndexSelect& op) {
        for (const Index count : op.tables.input_num_indices) {
          if (count == 0) throw InvalidArgument("input_num_indices", " must be positive");
        }
      });
}

const Registration kThresholds(add_thresholds);
const Registration kLimits(add_limits);
const Registration kOffsets(add_32_bit_offsets);
const Registration kEmptyInput(add_empty_input);

}  // namespace
}  // namespace assay::zoo
