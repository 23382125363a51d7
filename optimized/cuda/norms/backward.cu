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
    const Pack<Format> x = share.line(kNormInput).template read<Format>(span);
    const Pack<Format> grad = share.line(kGradOut).template read<Format>(span);
    const Pack<Format> w = weight.read<Format>(span);
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i)
      visit(i, span.has(i) ? normalise(x[i]) : 0, weight.is_present ? grad[i] * w[i] : grad[i]);
  }

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t tile = blockIdx.x; tile < rows.tiles(); tile += gridDim.x) {
      const Share share(rows, tile);
      const Normaliser<Real> normalise = share.measure(share.line(kNormInput), is_layer, eps);
      store_if(weight.is_present && share.is_leader(), normalisers + share.row(), normalise);
      const TwoSums<Real> means = share.means([&](const Span<kWidth>& span) {
        TwoSums<Real> sums{};
        for_each_element(share, normalise, span, [&](int, Real y, Real g) {
          sums = {sums.first + g, std::fma(g, y, sums.second)};
        });
        return sums;
      });
      const Real level = is_layer ? means.first : 0;
      share.for_each_pack([&](const Span<kWidth>& span) {
        Pack<Format> result;
        for_each_element(share, normalise, span, [&](int i, Real y, Real g) {
          result.set(i, std::fma(-y, means.second, g - level) * normalise.scale);
        });
        share.line(kGradSelf).write(span, result);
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

template <class Format>
struct NormColumnParts : KernelShape {
  using Real = typename Format::Real;

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t item = first_item(); item < parts * rows.length; item += item_step()) {
      const std::int64_t part = item / rows.length, column = item - part * rows.length;
      const std::int64_t end = smaller((part + 1) * part_rows, rows.count());
      CompensatedSum<Real> of_weight, of_bias;
      for (std::int64_t row = part * part_rows; row < end; ++row) {
        const Addresses<3> at = rows.first.moved(rows.axes, row);
        const auto element = [&](int operand) {
          return load_real_if<Format>(true, at[operand] + column * rows.strides[operand]);
        };
        const Real grad = element(kGradOut);
        of_bias.add(grad);
        if (has_weight) of_weight.add(grad * load(normalisers + row)(element(kNormInput)));
      }
      store(sums + item, {of_weight.value, of_bias.value});
    }
  }

  NormRows<3> rows;
  bool has_weight;
  const Normaliser<Real>* normalisers;
  std::int64_t parts;
  std::int64_t part_rows;
  ColumnSums<Real>* sums;
};

template <class Format>
struct NormColumnTotals : KernelShape {
  using Real = typename Format::Real;

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t column = first_item(); column < length; column += item_step()) {
      CompensatedSum<Real> of_weight, of_bias;
      for (std::int64_t part = 0; part < parts; ++part) {
        const ColumnSums<Real> each = load(sums + part * length + column);
        of_weight.add(each.weight);
        of_bias.add(each.bias);
      }
      store_real_if<Format>(weight.is_present, weight.data + column * weight.stride,
                            of_weight.value);
      store_real_if<Format>(bias.is_present, bias.data + column * bias.stride, of_bias.value);
    }
  }

  const ColumnSums<Real>* sums;
  std::int64_t parts;
  std::int64_t length;
  NormLine weight;
  NormLine bias;
};

template <class Format>
void enqueue_norm_gradients(const NormBackward& op, Queue& queue) {
  using Real = typename Format::Real;
  constexpr std::int64_t kFewestRowsInPart = 32, kMostParts = 256;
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
               parts * rows.length);
  const auto target = [&](bool is_wanted, const OutputView& view) {
    return is_wanted ? NormLine{queue.output(view), last_stride(view), true} : NormLine{};
  };
  launch_items(queue,
               NormColumnTotals<Format>{{},
                                        sums,
                                        parts,
                                        rows.length,
                                        target(has_weight, op.grad_weight),
                                        target(op.bias.has_value(), op.grad_bias)},
               rows.length);
}

}  // namespace

void enqueue(const NormBackward& op, Queue& queue) {
  if (op.self.sizes[op.self.rank() - 1] == 0) return;
  with_format(op.self.dtype,
              [&]<class Format>(Format) { enqueue_norm_gradients<Format>(op, queue); });
}

}  // namespace assay::cuda::ASSAY_BACKEND
