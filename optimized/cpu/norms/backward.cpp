// The gradients of rms_norm and layer_norm. With y the normalised row and g = grad_out * weight:
//
//   grad_self   = (g - mean(g) - y mean(g y)) * scale, without mean(g) for rms_norm
//   grad_weight = the sum over rows of grad_out * y
//   grad_bias   = the sum over rows of grad_out

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "norms/backward.cpp"
#include <hwy/foreach_target.h>

#include "assay/elements.hpp"
#include "assay/ops/norm.hpp"
#include "base/parallel.hpp"
#include "base/streaming.hpp"
#include "dense/scratch.hpp"
#include "norms/blocks-inl.hpp"
#include "norms/moments.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

// Rows are cut into parts by their number alone. Each part has its own sums over its rows, which
// are added up in order at the end, so the thread count changes no bit.
constexpr std::int64_t kMostParts = 64;
constexpr std::int64_t kFewestRowsInPart = 16;
/// A longer part is added up in chains of this many rows.
constexpr std::int64_t kChainRows = 128;

template <class T, NormKind kKind>
class Backward {
 public:
  explicit Backward(const NormBackward& op)
      : op_(op),
        length_(op.self.sizes[op.self.rank() - 1]),
        rows_(op.self.numel() / length_),
        per_element_(1 / static_cast<double>(length_)),
        padded_(round_up(length_, B::kLength)),
        sums_size_(padded_ * (op.bias     ? 2
                              : op.weight ? 1
                                          : 0)),
        weight_(op.weight, 1) {}

  void run() const {
    const std::int64_t part_rows = std::max(kFewestRowsInPart, divide_up(rows_, kMostParts));
    const std::int64_t parts = divide_up(rows_, part_rows);
    Scratch scratch;
    R* const sums = reinterpret_cast<R*>(scratch.reserve(parts * sums_size_ * sizeof(R)));
    const bool is_large = outgrows_cache(3 * rows_ * length_ * std::int64_t{sizeof(T)});
    parallel_for(parts, threads_for(3 * rows_ * length_ * std::int64_t{sizeof(R)}),
                 [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                   Worker worker(op_, is_large);
                   for (std::int64_t part = begin; part < end; ++part) {
                     run_part(worker, part * part_rows, std::min((part + 1) * part_rows, rows_),
                              sums + part * sums_size_);
                   }
                 });
    if (is_large) hwy::FlushStream();
    parallel_for(sums_size_ / B::kLength, threads_for(parts * sums_size_ * std::int64_t{sizeof(R)}),
                 [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                   for (std::int64_t part = 1; part < parts; ++part) {
                     add_sums(sums + part * sums_size_ + begin * B::kLength,
                              sums + begin * B::kLength, (end - begin) * B::kLength);
                   }
                 });
    if (op_.weight) write_sums(sums, op_.grad_weight);
    if (op_.bias) write_sums(sums + padded_, op_.grad_bias);
  }

 private:
  using B = Block<T>;
  using R = Real<T>;
  static constexpr bool kIsLayer = kKind == NormKind::Layer;

  struct Worker {
    Worker(const NormBackward& op, bool is_large)
        : self(op.self, B::kLength),
          grad(op.grad_out, B::kLength),
          out(op.grad_self, B::kLength),
          streams(is_large && kLanes<T> > 1 && out.has_whole_lines()) {}

    RowCursor self, grad, out;
    bool streams;
    std::vector<R> chain;
  };

  /// grad_self is (g + y * slope + level) * scale.
  struct RowTerms {
    Normaliser<R> normaliser;
    R slope;
    R level;
  };

  static void add_sums(const R* from, R* to, std::int64_t count) {
    for (std::int64_t i = 0; i < count; i += B::kLength)
      (B::of_lanes(to + i) + B::of_lanes(from + i)).keep_lanes(to + i);
  }

  /// The block that overlaps has a place of its own among the sums.
  void write_sums(const R* sums, const OutputView& view) const {
    RowCursor cursor(view, B::kLength);
    T* const out = cursor.target<T>(0);
    for (std::int64_t i = 0; i < length_; i += B::kLength)
      B::of_lanes(sums + i).write(out + std::min(i, length_ - B::kLength));
    cursor.commit(0);
  }

  void run_part(Worker& worker, std::int64_t begin, std::int64_t end, R* sums) const {
    for (std::int64_t first = begin; first < end; first += kChainRows) {
      if (first > begin) worker.chain.resize(sums_size_);
      R* const chain = first > begin ? worker.chain.data() : sums;
      std::fill_n(chain, sums_size_, R{0});
      for (std::int64_t row = first; row < std::min(first + kChainRows, end); ++row) {
        const T* const x = worker.self.template read<T>(row);
        const T* const grad = worker.grad.template read<T>(row);
        write_row(worker, x, grad, measure(x, grad), worker.out.template target<T>(row), chain);
        worker.out.commit(row);
      }
      if (first > begin) add_sums(chain, sums, sums_size_);
    }
  }

  HWY_INLINE RowTerms measure(const T* x, const T* grad) const {
    enum Sum : std::uint8_t { kSquares, kProducts, kDeviations, kGradients };
    const auto weight = weight_.reader();
    R pivot = 0;
    for (bool is_retry = false;; is_retry = true) {
      const B centre = B::all(pivot);
      const auto sums = fold_row<T, kIsLayer ? 4 : 2>(
          length_, [&](auto& sums, std::int64_t i, std::int64_t skipped) HWY_ATTR {
            const B term = skipping(skipped, kIsLayer ? B::at(x + i) - centre : B::at(x + i));
            const B g = skipping(skipped, B::at(grad + i) * weight.at(i));
            sums[kSquares] = term.times_plus(term, sums[kSquares]);
            sums[kProducts] = term.times_plus(g, sums[kProducts]);
            if constexpr (kIsLayer) {
              sums[kDeviations] = sums[kDeviations] + term;
              sums[kGradients] = sums[kGradients] + g;
            }
          });
      double deviations = 0, gradients = 0;
      if constexpr (kIsLayer) {
        deviations = sums[kDeviations];
        gradients = sums[kGradients];
      }
      const RowMoments<R> moments(pivot, deviations, sums[kSquares], per_element_);
      if (kIsLayer && !is_retry && !moments.is_accurate()) {
        pivot = moments.mean();
        continue;
      }
      const Normaliser<R> normaliser = moments.normaliser(op_.eps);
      const double along = (sums[kProducts] - moments.shift() * gradients) * per_element_;
      return {normaliser, static_cast<R>(-along * normaliser.scale),
              static_cast<R>(-gradients * per_element_)};
    }
  }

  HWY_INLINE void write_row(const Worker& worker, const T* x, const T* grad, const RowTerms& row,
                            T* out, R* sums) const {
    const B centre = B::all(row.normaliser.centre), scale = B::all(row.normaliser.scale),
            offset = B::all(row.normaliser.offset), slope = B::all(row.slope),
            level = B::all(row.level);
    const auto weight = weight_.reader();
    const bool has_weight = op_.weight.has_value(), has_bias = op_.bias.has_value();
    const bool streams = worker.streams;
    const std::int64_t x_ahead = worker.self.pitch(), grad_ahead = worker.grad.pitch();
    const std::int64_t last = length_ - B::kLength, padded = padded_;
    for (std::int64_t place = 0; place < padded; place += B::kLength) {
      const std::int64_t i = std::min(place, last);
      prefetch_block(x + i, x_ahead);
      prefetch_block(grad + i, grad_ahead);
      const B upstream = B::at(grad + i);
      const B y =
          kIsLayer ? (B::at(x + i) - centre).times_plus(scale, offset) : B::at(x + i) * scale;
      const B g = kIsLayer ? upstream.times_plus(weight.at(i), level) : upstream * weight.at(i);
      const B result = y.times_plus(slope, g) * scale;
      if (streams) {
        touch_page_ahead(out + i);
        result.template write<true>(out + i);
      } else {
        result.write(out + i);
      }
      if (has_weight) upstream.times_plus(y, B::of_lanes(sums + place)).keep_lanes(sums + place);
      if (kIsLayer && has_bias)
        (upstream + B::of_lanes(sums + padded + place)).keep_lanes(sums + padded + place);
    }
  }

  const NormBackward& op_;
  std::int64_t length_;
  std::int64_t rows_;
  double per_element_;
  std::int64_t padded_;     ///< The length, in whole blocks.
  std::int64_t sums_size_;  ///< The sums for the weight come first, and then those for the bias.
  Coefficients<T> weight_;
};

}  // namespace

void norm_backward(const NormBackward& op) {
  visit_float(op.self.dtype, [&]<class T>(T) {
    if (op.kind == NormKind::Rms) return Backward<T, NormKind::Rms>(op).run();
    Backward<T, NormKind::Layer>(op).run();
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const NormBackward& op) {
  validate(op);
  if (op.self.numel() > 0) return ASSAY_DISPATCH(norm_backward)(op);
  for (std::int64_t i = 0; op.weight && i < op.weight->numel(); ++i) set_real(op.grad_weight, i, 0);
  for (std::int64_t i = 0; op.bias && i < op.bias->numel(); ++i) set_real(op.grad_bias, i, 0);
}

}  // namespace assay::cpu
#endif
