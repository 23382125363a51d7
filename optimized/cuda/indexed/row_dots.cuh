#pragma once

#include "indexed/bag_pieces.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// The dot products of one row of a gradient with rows of a table.
template <class Format, int kRows = kRowsInFlight>
struct RowDots {
  using Real = typename Format::Real;
  using Data = Pack<Format>;

  /// Gives each of the first `count` lanes the product for the row that it names.
  ASSAY_DEVICE Real own(const RowTeam& team, std::int64_t row, int count) const {
    CompensatedSum<Real> own;
    ASSAY_NO_UNROLL
    for (std::int64_t tile = 0; tile < layout.tiles; ++tile) {
      auto span = team.span<Format>(layout, tile, table.data);
      if (count <= 0) span.held = 0;
      Data gradient;
      gradient.template load<HalfAccess::Supported>(grad.row(sample), grad.stride, span,
                                                    layout.cut.access);
      ASSAY_NO_UNROLL
      for (int first = 0; any_lane(first < count); first += kRows) {
        const RowBatch<Format, kRows> batch(team, first, row, table, span, layout.cut.access);
        ASSAY_UNROLL
        for (int r = 0; r < kRows; ++r) {
          Real part = 0;
          ASSAY_UNROLL
          for (int i = 0; i < Data::kWidth; ++i)
            part = std::fma(gradient[i], batch.packs[r][i], part);
          const Real dot = team.sum(part);
          if (team.lane == first + r) own.add(dot);
        }
      }
    }
    return row == Lookups::kNoRow ? 0 : own.value;
  }

  const RowLayout& layout;
  Matrix table;
  Matrix grad;
  std::int64_t sample;  ///< The row of `grad`.
};

}  // namespace assay::cuda::ASSAY_BACKEND
