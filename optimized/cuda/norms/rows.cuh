#pragma once

#include <initializer_list>
#include <optional>

#include "assay/ops/norm.hpp"
#include "base/addresses.cuh"
#include "base/packs.cuh"
#include "dense/team.cuh"

// A team of threads takes a row. Which elements a thread holds depends only on the row's length,
// and never on its alignment, so equal rows give equal bits wherever they lie.
namespace assay::cuda::ASSAY_BACKEND {

/// One row of an operand, or a weight or a bias.
struct NormLine {
  template <class Format>
  ASSAY_DEVICE Access access() const {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % kPackBytes == 0;
    return is_aligned && stride == Pack<Format>::kSize ? Access::Whole : Access::Element;
  }

  /// An absent line gives zeros.
  template <class Format>
  ASSAY_DEVICE Pack<Format> read(const Span<Pack<Format>::kWidth>& span) const {
    Pack<Format> pack;
    if (is_present) pack.load(data, stride, span, access<Format>());
    return pack;
  }

  template <class Format>
  ASSAY_DEVICE void write(const Span<Pack<Format>::kWidth>& span, const Pack<Format>& pack) const {
    pack.store(data, stride, span, access<Format>());
  }

  char* data = nullptr;
  std::int64_t stride = 0;  ///< In bytes.
  bool is_present = false;
};

inline std::int64_t last_stride(const TensorView& view) {
  return view.strides[view.rank() - 1] * size_of(view.dtype);
}

inline NormLine line_of(Queue& queue, const std::optional<TensorView>& view) {
  return view ? NormLine{queue.input(*view), last_stride(*view), true} : NormLine{};
}

/// The rows of an output and of its inputs, which have its shape.
template <int kOperands>
struct NormRows {
  NormRows(Queue& queue, const OutputView& output, std::initializer_list<const TensorView*> inputs)
      : length(output.sizes[output.rank() - 1]) {
    std::vector<Axis> leading(output.rank() - 1);
    int k = 0;
    const auto add = [&](const TensorView& view, char* address) {
      for (std::size_t d = 0; d < leading.size(); ++d) {
        leading[d].size = view.sizes[d];
        leading[d].strides[k] = view.strides[d] * size_of(view.dtype);
      }
      strides[k] = last_stride(view);
      first.at[k++] = address;
    };
    add(output, queue.output(output));
    for (const TensorView* view : inputs) add(*view, queue.input(*view));
    axes = Axes(simplify(leading));
    constexpr std::int64_t kBytesPerThread = 4 * kPackBytes;
    team_bits =
        log2_of(threads_for(divide_up(length * size_of(output.dtype), kBytesPerThread), kBlock));
  }

  constexpr std::int64_t count() const { return axes.positions; }
  /// A block takes a tile of rows.
  constexpr std::int64_t tiles() const { return divide_up(count(), kBlock >> team_bits); }

  Addresses<kOperands> first{};
  std::int64_t strides[kOperands]{};
  Axes axes;
  std::int64_t length;
  int team_bits = 0;
};

/// Takes an element x of a row to (x - centre) * scale + offset. `offset` holds what `centre` lost
/// to rounding. It is padded, so that loads are aligned.
template <class Real>
struct alignas(kPackBytes) Normaliser {
  ASSAY_DEVICE Real operator()(Real x) const { return std::fma(x - centre, scale, offset); }

  Real centre;
  Real scale;
  Real offset;
  Real unused;
};

template <class Real>
struct TwoSums {
  static ASSAY_DEVICE TwoSums identity() { return {0, 0}; }
  static ASSAY_DEVICE TwoSums merge(TwoSums a, TwoSums b) {
    return {a.first + b.first, a.second + b.second};
  }

  Real first;
  Real second;
};

/// One thread's share of a row. Past the last row it holds nothing, but still meets the barriers.
template <class Format, int kOperands>
class RowShare {
 public:
  using Real = typename Format::Real;
  using Sums = TwoSums<Real>;
  static constexpr int kWidth = Pack<Format>::kWidth;
  static constexpr std::size_t kSharedBytes = sizeof(Sums) * kBlock;

  ASSAY_DEVICE RowShare(const NormRows<kOperands>& rows, std::int64_t tile)
      : rows_(rows),
        row_(tile * (kBlock >> rows.team_bits) + (thread_number() >> rows.team_bits)),
        member_(thread_number() & ((1 << rows.team_bits) - 1)),
        at_(rows.first.moved(rows.axes, smaller(row_, rows.count() - 1))) {}

  ASSAY_DEVICE std::int64_t row() const { return row_; }
  ASSAY_DEVICE bool is_leader() const { return member_ == 0 && row_ < rows_.count(); }
  ASSAY_DEVICE NormLine line(int operand) const {
    return {at_[operand], rows_.strides[operand], true};
  }

  template <class Visit>
  ASSAY_DEVICE void for_each_pack(Visit visit) const {
    const std::int64_t end = row_ < rows_.count() ? rows_.length : 0;
    ASSAY_NO_UNROLL
    for (std::int64_t i = member_ * kWidth; i < end; i += kWidth << rows_.team_bits) {
      const auto held = static_cast<int>(smaller<std::int64_t>(end - i, kWidth));
      visit(Span<kWidth>{i, 1, Span<kWidth>::kHalf, (1U << held) - 1});
    }
  }

  /// The means over the row of two kinds of terms, of which `terms(span)` sums a pack's.
  template <class Terms>
  ASSAY_DEVICE Sums means(Terms terms) const {
    CompensatedSum<Real> first, second;
    for_each_pack([&](const Span<kWidth>& span) {
      const Sums sums = terms(span);
      first.add(sums.first);
      second.add(sums.second);
    });
    Sums total[1]{{first.value, second.value}};
    BlockTeam{0, rows_.team_bits}.merge(Sums{}, total);
    const auto length = static_cast<Real>(rows_.length);
    return {total[0].first / length, total[0].second / length};
  }

  /// layer_norm makes a second pass around the first one's mean, and corrects that mean too.
  ASSAY_DEVICE Normaliser<Real> measure(const NormLine& x, bool is_layer, Real eps) const {
    Real pivot = 0;
    Sums moments{};
    ASSAY_NO_UNROLL
    for (int pass = is_layer ? 0 : 1; pass < 2; ++pass) {
      pivot += moments.first;
      moments = means([&](const Span<kWidth>& span) {
        const Pack<Format> pack = x.read<Format>(span);
        Sums sums{};
        ASSAY_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          const Real term = span.has(i) ? pack[i] - pivot : 0;
          sums = {sums.first + term, std::fma(term, term, sums.second)};
        }
        return sums;
      });
    }
    const Real shift = is_layer ? moments.first : 0;
    // Squares that overflowed give a scale of 0, as they do in a plain two-pass variance.
    const Real variance = moments.second == infinity<Real>()
                              ? moments.second
                              : std::fma(-shift, shift, moments.second);
    const Real scale = 1 / std::sqrt((variance < 0 ? 0 : variance) + eps);
    const Real centre = pivot + shift;
    // Adding -0 changes nothing, and keeps the sign of a zero.
    return {centre, scale, is_layer ? ((centre - pivot) - shift) * scale : -Real{0}, 0};
  }

 private:
  const NormRows<kOperands>& rows_;
  std::int64_t row_;
  int member_;
  Addresses<kOperands> at_;
};

}  // namespace assay::cuda::ASSAY_BACKEND
