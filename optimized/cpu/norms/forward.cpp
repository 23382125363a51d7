// rms_norm and layer_norm. A row is read from memory once, for its sums, and then from the cache.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "norms/forward.cpp"
#include <hwy/foreach_target.h>

#include "assay/ops/norm.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "norms/blocks-inl.hpp"
#include "norms/moments.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// Short rows are measured in groups, so that one row's square root overlaps the next one's sums.
constexpr std::int64_t kLargestGroup = 4;
constexpr std::int64_t kGroupBytes = 8 << 10;
/// A row whose ends share cache lines with its neighbours is streamed only if it is this long.
constexpr std::int64_t kStreamedRowBytes = 2 << 10;
/// Operands up to this size are likely to be in L2 already, where prefetching only takes time.
constexpr std::int64_t kNearBytes = 256 << 10;

template <class T, NormKind kKind>
class Forward {
 public:
  explicit Forward(const Norm& op)
      : op_(op),
        length_(op.self.sizes[op.self.rank() - 1]),
        per_element_(1 / static_cast<double>(length_)),
        weight_(op.weight, 1),
        bias_(op.bias, -0.0F) {}

  void run() const {
    const std::int64_t count = op_.self.numel(), bytes = 2 * count * std::int64_t{sizeof(T)};
    const bool is_far = bytes > kNearBytes, is_large = is_far && outgrows_cache(bytes);
    // A 16-bit element takes as long as an f32 one.
    parallel_for(count / length_, threads_for(2 * count * std::int64_t{sizeof(Real<T>)}),
                 [&](std::int64_t begin, std::int64_t end)
                     HWY_ATTR { run_rows(begin, end, is_far, is_large); });
    if (is_large) hwy::FlushStream();
  }

 private:
  using B = Block<T>;
  using R = Real<T>;
  static constexpr bool kIsLayer = kKind == NormKind::Layer;

  void run_rows(std::int64_t begin, std::int64_t end, bool is_far, bool is_large) const {
    RowCursor in(op_.self, B::kLength), out(op_.out, B::kLength);
    const std::int64_t row_bytes = length_ * std::int64_t{sizeof(T)};
    const std::int64_t group =
        in.is_buffered() ? 1 : std::clamp<std::int64_t>(kGroupBytes / row_bytes, 1, kLargestGroup);
    const std::int64_t ahead = is_far && !in.is_buffered() ? group * in.pitch() : 0;
    const bool streams = is_large && kLanes<T> > 1 && !out.is_buffered() &&
                         (row_bytes >= kStreamedRowBytes || out.has_whole_lines());
    std::array<const T*, kLargestGroup> rows{};
    std::array<Normaliser<R>, kLargestGroup> normalisers{};
    for (std::int64_t first = begin; first < end; first += group) {
      const std::int64_t count = std::min(group, end - first);
      for (std::int64_t k = 0; k < count; ++k) {
        rows[k] = in.read<T>(first + k);
        normalisers[k] = measure(rows[k]);
      }
      for (std::int64_t k = 0; k < count; ++k) {
        write_row(rows[k], normalisers[k], out.target<T>(first + k), ahead, streams);
        out.commit(first + k);
      }
    }
  }

  template <bool kHasPivot>
  HWY_INLINE RowMoments<R> moments(const T* x, R pivot) const {
    const B centre = B::all(pivot);
    const auto sums = fold_row<T, kIsLayer ? 2 : 1>(
        length_, [&](auto& sums, std::int64_t i, std::int64_t skipped) HWY_ATTR {
          const B term = skipping(skipped, kHasPivot ? B::at(x + i) - centre : B::at(x + i));
          sums[0] = term.times_plus(term, sums[0]);
          if constexpr (kIsLayer) sums[1] = sums[1] + term;
        });
    return {pivot, kIsLayer ? sums.back() : 0, sums[0], per_element_};
  }

  HWY_INLINE Normaliser<R> measure(const T* x) const {
    const RowMoments<R> about_zero = moments<false>(x, 0);
    if constexpr (kIsLayer) {
      if (!about_zero.is_accurate()) return moments<true>(x, about_zero.mean()).normaliser(op_.eps);
      return about_zero.normaliser(op_.eps);
    } else {
      return {.scale = static_cast<R>(about_zero.scale(op_.eps))};
    }
  }

  /// Meanwhile it prefetches the input that lies `ahead` bytes on, unless that is 0.
  HWY_INLINE void write_row(const T* x, const Normaliser<R>& row, T* out, std::int64_t ahead,
                            bool streams) const {
    const B centre = B::all(row.centre), scale = B::all(row.scale), offset = B::all(row.offset);
    const auto weight = weight_.reader(), bias = bias_.reader();
    const auto result = [&](std::int64_t i) HWY_ATTR {
      if constexpr (kIsLayer) {
        return (B::at(x + i) - centre)
            .times_plus(scale, offset)
            .times_plus(weight.at(i), bias.at(i));
      } else {
        return B::at(x + i) * scale * weight.at(i);
      }
    };
    const std::int64_t last = length_ - B::kLength;
    std::int64_t i = 0;
    if (streams) {
      constexpr auto kPerLine = std::int64_t{kNormLineBytes / sizeof(T)};
      const auto head = std::int64_t(-reinterpret_cast<std::uintptr_t>(out) / sizeof(T) % kPerLine);
      for (; i < head; i += B::kLength) result(i).write(out + i);
      const std::int64_t stop = last - (length_ - head) % kPerLine;
      for (i = head; i <= stop; i += B::kLength) {
        prefetch_block(x + i, ahead);
        touch_page_ahead(out + i);
        result(i).template write<true>(out + i);
      }
    } else if (ahead != 0) {
      for (; i <= last; i += B::kLength) {
        prefetch_block(x + i, ahead);
        result(i).write(out + i);
      }
    }
    for (; i <= last; i += B::kLength) result(i).write(out + i);
    if (i < last + B::kLength) result(last).write(out + last);
  }

  const Norm& op_;
  std::int64_t length_;
  double per_element_;
  Coefficients<T> weight_;
  Coefficients<T> bias_;
};

}  // namespace

void norm(const Norm& op) {
  visit_float(op.self.dtype, [&]<class T>(T) {
    if (op.kind == NormKind::Rms) return Forward<T, NormKind::Rms>(op).run();
    Forward<T, NormKind::Layer>(op).run();
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const Norm& op) {
  validate(op);
  if (op.out.numel() > 0) ASSAY_DISPATCH(norm)(op);
}

}  // namespace assay::cpu
#endif
