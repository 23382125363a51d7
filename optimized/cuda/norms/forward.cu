#include "norms/rows.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

template <class Format>
struct NormaliseRows : KernelShape {
  using Real = typename Format::Real;
  using Share = RowShare<Format, 2>;
  static constexpr std::size_t kSharedBytes = Share::kSharedBytes;
  static constexpr int kResidentBlocks = 3;

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t tile = blockIdx.x; tile < rows.tiles(); tile += gridDim.x) {
      Share share(rows, tile);
      const Normaliser<Real> normalise = share.measure(is_layer, eps);
      share.for_each_pack(1, [&](const Span<Share::kWidth>& span) {
        const Pack<Format>& x = share.input(0);
        const Pack<Format> w = weight.read<Format>(span), b = bias.read<Format>(span);
        Pack<Format> result;
        ASSAY_UNROLL
        for (int i = 0; i < Share::kWidth; ++i) {
          result.set(i, std::fma(normalise(x[i]), weight.is_present ? w[i] : 1,
                                 bias.is_present ? b[i] : -Real{0}));
        }
        share.output().write(span, result);
      });
    }
  }

  NormRows<2> rows;
  NormLine weight;
  NormLine bias;
  bool is_layer;
  Real eps;
};

}  // namespace

void enqueue(const Norm& op, Queue& queue) {
  if (op.out.numel() == 0) return;
  const NormRows<2> rows(queue, op.out, {&op.self});
  with_format(op.self.dtype, [&]<class Format>(Format) {
    const NormaliseRows<Format> kernel{{},
                                       rows,
                                       line_of(queue, op.weight),
                                       line_of(queue, op.bias),
                                       op.kind == NormKind::Layer,
                                       static_cast<typename Format::Real>(op.eps)};
    launch_jobs(queue, kernel, rows.tiles());
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
