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

/// The packs of each input that a thread loads at once.
inline constexpr int kNormPacks = 4;

/// One row of an operand, or a weight or a bias.
struct NormLine {
  template <class Format>
  ASSAY_DEVICE Access access() const {
    return Pack<Format>::access_of(data, stride);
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
    constexpr std::int64_t kBytesPerThread = kNormPacks * kPackBytes;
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

/// Some packs of each of a few lines. Whole ones are loaded in straight-line code, all in flight
/// together.
template <class Format, int kLines, int kPacks>
struct HeldPacks {
  using Data = Pack<Format>;

  /// Pack p of line k is `span_of(p)` of `line_of(k, p)`. Lines from `lines` on are left as they
  /// are.
  template <class LineOf, class SpanOf>
  ASSAY_DEVICE void load(int lines, LineOf line_of, SpanOf span_of) {
    unsigned others = 0;
    ASSAY_UNROLL
    for (int i = 0; i < kLines * kPacks; ++i) {
      if (i / kPacks >= lines) break;
      const NormLine line = line_of(i / kPacks, i % kPacks);
      const Span<Data::kWidth> span = span_of(i % kPacks);
      const bool is_whole = span.held == span.kFull && line.access<Format>() == Access::Whole;
      packs[i] = {};
      packs[i].load_whole(line.is_present && is_whole, line.data + span.first * Data::kSize);
      others |= line.is_present && !is_whole && span.held != 0 ? 1U << i : 0;
    }
    ASSAY_NO_UNROLL
    for (int i = 0; others >> i != 0; ++i) {
      if ((others >> i & 1U) == 0) continue;
      const NormLine line = line_of(i / kPacks, i % kPacks);
      const Span<Data::kWidth> span = span_of(i % kPacks);
      Data pack;
      pack.load_elements(true, line.data + span.first * line.stride, line.stride, span);
      // Registers cannot be indexed at run time.
      ASSAY_UNROLL
      for (int slot = 0; slot < kLines * kPacks; ++slot) {
        if (slot == i) packs[slot] = pack;
      }
    }
  }

  ASSAY_DEVICE const Data& front(int line) const { return packs[line * kPacks]; }

  /// Moves each line's first pack to its end, so that a loop over packs need not be unrolled.
  ASSAY_DEVICE void rotate() {
    ASSAY_UNROLL
    for (int first = 0; first < kLines * kPacks; first += kPacks) {
      const Data moved = packs[first];
      ASSAY_UNROLL
      for (int p = 1; p < kPacks; ++p) packs[first + p - 1] = packs[first + p];
      packs[first + kPacks - 1] = moved;
    }
  }

  Data packs[kLines * kPacks];
};

/// One thread's share of a row. Past the last row it holds nothing, but still meets the barriers.
/// It goes through the row in rounds of kNormPacks. A row of one round stays in registers.
template <class Format, int kOperands>
class RowShare {
 public:
  using Real = typename Format::Real;
  using Sums = TwoSums<Real>;
  static constexpr int kWidth = Pack<Format>::kWidth;
  static constexpr int kInputs = kOperands - 1;
  static constexpr std::size_t kSharedBytes = sizeof(Sums) * kBlock;

  ASSAY_DEVICE RowShare(const NormRows<kOperands>& rows, std::int64_t tile)
      : rows_(rows),
        row_(tile * (kBlock >> rows.team_bits) + (thread_number() >> rows.team_bits)),
        member_(thread_number() & ((1 << rows.team_bits) - 1)),
        at_(rows.first.moved(rows.axes, smaller(row_, rows.count() - 1))) {}

  ASSAY_DEVICE std::int64_t row() const { return row_; }
  ASSAY_DEVICE bool is_leader() const { return member_ == 0 && row_ < rows_.count(); }
  ASSAY_DEVICE NormLine output() const { return {at_[0], rows_.strides[0], true}; }

  /// Of the pack that is being visited. Input 0 is the one that is normalised.
  ASSAY_DEVICE const Pack<Format>& input(int number) const { return held_.front(number); }

  /// Calls `visit(span)` for each pack, with the first `inputs` loaded.
  template <class Visit>
  ASSAY_DEVICE void for_each_pack(int inputs, Visit visit) {
    const std::int64_t end = row_ < rows_.count() ? rows_.length : 0;
    const int step = kWidth << rows_.team_bits;
    const bool fits = end <= kNormPacks * step;
    ASSAY_NO_UNROLL
    for (std::int64_t first = member_ * kWidth; first < end; first += kNormPacks * step) {
      const auto span_of = [&](int p) { return Span<kWidth>::consecutive(first + p * step, end); };
      if (!fits || !is_loaded_)
        held_.load(fits ? kInputs : inputs, [&](int k, int) { return input_line(k); }, span_of);
      ASSAY_NO_UNROLL
      for (int p = 0; p < kNormPacks; ++p, held_.rotate()) {
        if (first + p * step < end) visit(span_of(p));
      }
    }
    is_loaded_ = true;
  }

  /// The means over the row of two kinds of terms, of which `terms(span)` sums a pack's.
  template <class Terms>
  ASSAY_DEVICE Sums means(int inputs, Terms terms) {
    CompensatedSum<Real> first, second;
    for_each_pack(inputs, [&](const Span<kWidth>& span) {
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
  ASSAY_DEVICE Normaliser<Real> measure(bool is_layer, Real eps) {
    Real pivot = 0;
    Sums moments{};
    ASSAY_NO_UNROLL
    for (int pass = is_layer ? 0 : 1; pass < 2; ++pass) {
      pivot += moments.first;
      moments = means(1, [&](const Span<kWidth>& span) {
        Sums sums{};
        ASSAY_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          const Real term = span.has(i) ? input(0)[i] - pivot : 0;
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
  ASSAY_DEVICE NormLine input_line(int number) const {
    return number == 0 ? NormLine{at_[1], rows_.strides[1], true}
                       : NormLine{at_[kInputs], rows_.strides[kInputs], true};
  }

  const NormRows<kOperands>& rows_;
  std::int64_t row_;
  int member_;
  Addresses<kOperands> at_;
  HeldPacks<Format, kInputs, kNormPacks> held_;
  bool is_loaded_ = false;
};

}  // namespace assay::cuda::ASSAY_BACKEND
