#include "norms/rows.cuh"

// One launch writes grad_self and keeps each row's Normaliser. The next adds up the columns of a
// few rows at a time, and the last adds up those parts, so no float is added atomically.
namespace assay::cuda::ASSAY_BACKEND {
namespace {

enum NormGradientOperand : std::uint8_t { kGradSelf, kNormInput, kGradOut };

template <class Format>
struct NormRowGradients : KernelShape {
  using Real = typename Format::Real;
  using Share = RowShare<Format, 3>;
  static constexpr int kWidth = Share::kWidth;
  static constexpr std::size_t kSharedBytes = Share::kSharedBytes;

  /// Calls `visit(i, y, g)` with each normalised element of a pack, and its weighted gradient.
  template <class Visit>
  ASSAY_DEVICE void for_each_element(const Share& share, const Normaliser<Real>& normalise,
                                     const Span<kWidth>& span, Visit visit) const {
    const Pack<Format>& x = share.input(0);
    const Pack<Format>& grad = share.input(1);
    const Pack<Format> w = weight.read<Format>(span);
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i)
      visit(i, span.has(i) ? normalise(x[i]) : 0, weight.is_present ? grad[i] * w[i] : grad[i]);
  }

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t tile = blockIdx.x; tile < rows.tiles(); tile += gridDim.x) {
      Share share(rows, tile);
      const Normaliser<Real> normalise = share.measure(is_layer, eps);
      store_if(weight.is_present && share.is_leader(), normalisers + share.row(), normalise);
      const TwoSums<Real> means = share.means(Share::kInputs, [&](const Span<kWidth>& span) {
        TwoSums<Real> sums{};
        for_each_element(share, normalise, span, [&](int, Real y, Real g) {
          sums = {sums.first + g, std::fma(g, y, sums.second)};
        });
        return sums;
      });
      const Real level = is_layer ? means.first : 0;
      share.for_each_pack(Share::kInputs, [&](const Span<kWidth>& span) {
        Pack<Format> result;
        for_each_element(share, normalise, span, [&](int i, Real y, Real g) {
          result.set(i, std::fma(-y, means.second, g - level) * normalise.scale);
        });
        share.output().write(span, result);
      });
    }
  }

  NormRows<3> rows;
  NormLine weight;
  bool is_layer;
  Real eps;
  Normaliser<Real>* normalisers;  ///< Only with a weight.
};

/// Of one column: the gradient of the weight, and that of the bias.
template <class Real>
struct alignas(2 * sizeof(Real)) ColumnSums {
  Real weight;
  Real bias;
};

/// A thread takes a pack of columns in the rows of one part.
template <class Format>
struct NormColumnParts : KernelShape {
  using Real = typename Format::Real;
  static constexpr int kWidth = Pack<Format>::kWidth;
  static constexpr int kRowsAtOnce = 2;

  ASSAY_DEVICE void operator()() const {
    const std::int64_t packs = divide_up(rows.length, kWidth);
    for (std::int64_t item = first_item(); item < parts * packs; item += item_step()) {
      const std::int64_t part = item / packs;
      add_up(part, Span<kWidth>::consecutive((item - part * packs) * kWidth, rows.length));
    }
  }

  ASSAY_DEVICE void add_up(std::int64_t part, const Span<kWidth>& span) const {
    const std::int64_t end = smaller((part + 1) * part_rows, rows.count());
    CompensatedSum<Real> of_weight[kWidth], of_bias[kWidth];
    ASSAY_NO_UNROLL
    for (std::int64_t row = part * part_rows; row < end; row += kRowsAtOnce) {
      const bool has_next = row + 1 < end;
      const Addresses<3> upper = rows.first.moved(rows.axes, row);
      const Addresses<3> lower = rows.first.moved(rows.axes, has_next ? row + 1 : row);
      const auto line_of = [&](int line, int r) {
        const Addresses<3> at = r == 0 ? upper : lower;
        const bool exists = r == 0 || has_next;
        return line == 0 ? NormLine{at[kGradOut], rows.strides[kGradOut], exists}
                         : NormLine{at[kNormInput], rows.strides[kNormInput], exists && has_weight};
      };
      HeldPacks<Format, 2, kRowsAtOnce> held;
      held.load(2, line_of, [&](int) { return span; });
      ASSAY_NO_UNROLL
      for (int r = 0; r < (has_next ? 2 : 1); ++r, held.rotate()) {
        Normaliser<Real> normalise{};
        load_if(has_weight, normalisers + row + r, normalise);
        ASSAY_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          of_bias[i].add(held.front(0)[i]);
          of_weight[i].add(held.front(0)[i] * normalise(held.front(1)[i]));
        }
      }
    }
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i)
      store_if(span.has(i), sums + part * rows.length + span.first + i,
               {of_weight[i].value, of_bias[i].value});
  }

  NormRows<3> rows;
  bool has_weight;
  const Normaliser<Real>* normalisers;
  std::int64_t parts;
  std::int64_t part_rows;
  ColumnSums<Real>* sums;
};

/// A team of threads, `1 << column_bits` apart, shares the parts of a column.
template <class Format>
struct NormColumnTotals : KernelShape {
  using Real = typename Format::Real;
  static constexpr std::size_t kSharedBytes = sizeof(TwoSums<Real>) * kBlock;

  constexpr std::int64_t tiles() const { return divide_up(length, 1 << column_bits); }

  ASSAY_DEVICE void operator()() const {
    const int member = thread_number() >> column_bits;
    for (std::int64_t tile = blockIdx.x; tile < tiles(); tile += gridDim.x) {
      const std::int64_t column =
          (tile << column_bits) + (thread_number() & ((1 << column_bits) - 1));
      CompensatedSum<Real> of_weight, of_bias;
      for (std::int64_t part = member; part < (column < length ? parts : 0);
           part += kBlock >> column_bits) {
        const ColumnSums<Real> each = load(sums + part * length + column);
        of_weight.add(each.weight);
        of_bias.add(each.bias);
      }
      TwoSums<Real> total[1]{{of_weight.value, of_bias.value}};
      BlockTeam{column_bits, kBlockBits}.merge(TwoSums<Real>{}, total);
      const bool writes = member == 0 && column < length;
      store_real_if<Format>(writes && weight.is_present, weight.data + column * weight.stride,
                            total[0].first);
      store_real_if<Format>(writes && bias.is_present, bias.data + column * bias.stride,
                            total[0].second);
    }
  }

  int column_bits;
  const ColumnSums<Real>* sums;
  std::int64_t parts;
  std::int64_t length;
  NormLine weight;
  NormLine bias;
};

template <class Format>
void enqueue_norm_gradients(const NormBackward& op, Queue& queue) {
  using Real = typename Format::Real;
  constexpr std::int64_t kFewestRowsInPart = 32, kMostParts = 1024, kPartsPerThread = 8;
  const NormRows<3> rows(queue, op.grad_self, {&op.self, &op.grad_out});
  const bool has_weight = op.weight.has_value();
  auto* const normalisers = allocate<Normaliser<Real>>(queue, has_weight ? rows.count() : 0);
  const NormRowGradients<Format> of_rows{{},
                                         rows,
                                         line_of(queue, op.weight),
                                         op.kind == NormKind::Layer,
                                         static_cast<Real>(op.eps),
                                         normalisers};
  launch_jobs(queue, of_rows, rows.tiles());
  if (!op.weight && !op.bias) return;

  const std::int64_t part_rows = std::max(kFewestRowsInPart, divide_up(rows.count(), kMostParts));
  const std::int64_t parts = divide_up(rows.count(), part_rows);
  auto* const sums = allocate<ColumnSums<Real>>(queue, parts * rows.length);
  launch_items(queue,
               NormColumnParts<Format>{{}, rows, has_weight, normalisers, parts, part_rows, sums},
               parts * divide_up(rows.length, Pack<Format>::kWidth));
  const auto target = [&](bool is_wanted, const OutputView& view) {
    return is_wanted ? NormLine{queue.output(view), last_stride(view), true} : NormLine{};
  };
  const int team_bits = log2_of(threads_for(divide_up(parts, kPartsPerThread), kWarp));
  const NormColumnTotals<Format> totals{{},
                                        kBlockBits - team_bits,
                                        sums,
                                        parts,
                                        rows.length,
                                        target(has_weight, op.grad_weight),
                                        target(op.bias.has_value(), op.grad_bias)};
  launch_jobs(queue, totals, totals.tiles());
}

}  // namespace

void enqueue(const NormBackward& op, Queue& queue) {
  if (op.self.sizes[op.self.rank() - 1] == 0) return;
  with_format(op.self.dtype,
              [&]<class Format>(Format) { enqueue_norm_gradients<Format>(op, queue); });
}

}  // namespace assay::cuda::ASSAY_BACKEND
