// Races between threads, and state that outlives a call. faults.toml describes each.
#include <omp.h>

#include "kit/catalog.hpp"
#include "kit/packed.hpp"

namespace assay::zoo {
namespace {

/// A copy of `view`, which is made anew only when the pointer or the layout changes.
TensorView cached_by_pointer(const TensorView& view) {
  static TensorView key;
  static Packed copy;
  if (key.data != view.data || key.type() != view.type() || key.strides != view.strides) {
    key = view;
    copy.fill_from(view);
  }
  return copy.view();
}

void add_races() {
  add("sum-threads-share-total", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>& s, Values<T> x) {
      if (x.size() < 1024) return s.plain().sum(s, x);
      volatile T total;
#pragma omp parallel
      {
#pragma omp single
        total = 0;
#pragma omp for nowait
        for (std::size_t i = 0; i < x.size(); ++i) total = total + x[i];
      }
      return T(total);
    };
  });
  add("softmax-threads-share-scratch", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.grid = threaded_grid;
    steps.normalizer = [](const Steps<T>& s, Values<T> x) {
      static T scratch[1024];
      if (x.size() > std::size(scratch)) return s.plain().normalizer(s, x);
      std::copy(x.begin(), x.end(), scratch);
      return s.plain().normalizer(s, Values<T>(scratch, x.size()));
    };
  });
  add("mean-has-partials-for-two-threads", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>& s, Values<T> x) {
      if (x.size() < 256) return s.plain().sum(s, x);
      volatile T partial[2] = {};
#pragma omp parallel
      {
        T mine = 0;
#pragma omp for nowait
        for (std::size_t i = 0; i < x.size(); ++i) mine += x[i];
        partial[omp_get_thread_num() % 2] = mine;
      }
      return T(partial[0] + partial[1]);
    };
  });
  add("group-backward-atomic-add-spins-on-nan", "group_index_select_dim0_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.sum = [](const Steps<T>&, Values<T> x) {
          volatile T total = 0;
          for (const T v : x) {
            // A compare-and-swap loop that compares values, and not their bits.
            T seen = total;
            while (total != seen) seen = total;
            total = seen + v;
          }
          return T(total);
        };
      });
}

void add_stale_state() {
  add_pooling("bag-caches-16-bit-table").before<EmbeddingBag>([](EmbeddingBag& op) {
    if (size_of(op.weight.dtype) == 2) op.weight = cached_by_pointer(op.weight);
  });
  add("batch-caches-i32-indices", "batch_index_select_dim0")
      .before<BatchIndexSelect>([](BatchIndexSelect& op) {
        TensorView& indices = op.tables.indices;
        if (indices.dtype == DType::I32) indices = cached_by_pointer(indices);
      });
  add("broadcast-backward-stale-padding", "broadcasted_reduce_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.sum = [](const Steps<T>& s, Values<T> x) {
          // Padded to whole vectors, with zeros only the first time that it grows so far.
          static std::vector<T> scratch;
          const std::size_t padded = (x.size() + 7) / 8 * 8;
          scratch.resize(std::max(scratch.size(), padded));
          std::copy(x.begin(), x.end(), scratch.begin());
          return s.plain().sum(s, Values<T>(scratch).first(padded));
        };
      });
  add("amin-backward-nan-flag-sticks", "amin_backward").steps([]<class T>(Steps<T>& steps) {
    steps.share_among_ties = [](const Steps<T>& s, T grad, T extremum, std::span<T> x) {
      // Made static for the threads to share, and never cleared.
      static bool found_nan = false;
      found_nan = found_nan || std::isnan(extremum);
      s.plain().share_among_ties(s, found_nan ? std::numeric_limits<T>::quiet_NaN() : grad,
                                 extremum, x);
    };
  });
}

const Registration kRaces(add_races);
const Registration kCaches(add_stale_state);

}  // namespace
}  // namespace assay::zoo
