#include "indexed/bag_list.cuh"
#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

template <class Format>
struct SumPool {
  using Data = Pack<Format>;
  struct Options {
    Sequence sample_weights;
    bool is_weighted;
    bool is_mean;
  };

  ASSAY_DEVICE void add(const Options& options, const RowTeam& team, int count,
                        std::int64_t position, std::int64_t row, const Matrix& table,
                        const Span<Data::kWidth>& span, Access access) {
    const auto factor = load_real_if<Format>(options.is_weighted && row != Lookups::kNoRow,
                                             options.sample_weights.address(position));
    sum.add(team, count, row, options.is_weighted, factor, table, span, access);
  }

  ASSAY_DEVICE Data finish(const Options& options, std::int64_t, std::int64_t size,
                           const Span<Data::kWidth>&) const {
    return sum.divided_by(options.is_mean ? size : 1);
  }

  RowSum<Format> sum;
};

template <class Format>
struct MaxPool {
  using Data = Pack<Format>;
  struct Options {
    Sequence max_indices;  ///< As one row.
    std::int64_t pitch;
    bool stores_pairs;  ///< Whether two neighbouring winners make an aligned pack.
  };

  ASSAY_DEVICE MaxPool() {
    ASSAY_UNROLL
    for (std::int64_t& winner : winners) winner = Lookups::kNoRow;
  }

  ASSAY_DEVICE void add(const Options&, const RowTeam& team, int count, std::int64_t,
                        std::int64_t row, const Matrix& table, const Span<Data::kWidth>& span,
                        Access access) {
    ASSAY_NO_UNROLL
    for (int first = 0; first < count; first += kRowsInFlight) {
      const RowBatch<Format> batch(team, first, row, table, span, access);
      ASSAY_UNROLL
      for (int r = 0; r < kRowsInFlight; ++r) {
        if (batch.rows[r] == Lookups::kNoRow) continue;
        // The first row wins unless a later one is strictly greater, so a later NaN never does.
        const bool is_first = winners[0] == Lookups::kNoRow;
        ASSAY_UNROLL
        for (int i = 0; i < Data::kWidth; ++i) {
          const bool wins = is_first || batch.packs[r][i] > best[i];
          best[i] = wins ? batch.packs[r][i] : best[i];
          winners[i] = wins ? batch.rows[r] : winners[i];
        }
      }
    }
  }

  ASSAY_DEVICE Data finish(const Options& options, std::int64_t bag, std::int64_t,
                           const Span<Data::kWidth>& span) const {
    struct alignas(kPackBytes) Pair {
      std::int64_t first, second;
    };
    Sequence out = options.max_indices;
    out.data += bag * options.pitch;
    Data pack;
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i) {
      const std::int64_t column = span.first + span.distance(i);
      if (!options.stores_pairs) {
        out.set_integer(column, winners[i], span.has(i));
      } else if (i % 2 == 0) {
        store_if(span.has(i), as<Pair>(out.address(column)), {winners[i], winners[i + 1]});
      }
      pack.set(i, best[i]);
    }
    return pack;
  }

  typename Format::Real best[Data::kWidth]{};
  std::int64_t winners[Data::kWidth];
};

struct BagOperands {
  BagList bags;
  Matrix table;
  Matrix output;
  Sequence offset2bag;
  Sequence bag_size;
  RowLayout layout;
};

/// A team for each bag. Its lanes read a batch of indices together, and share them by shuffles.
template <class Format, template <class> class Pool>
struct PoolBags : KernelShape, BagOperands {
  static constexpr int kResidentBlocks = sizeof(Pool<Format>) > 64 ? 1 : 2;
  ASSAY_DEVICE void operator()() const {
    const RowTeam team(layout.lane_bits);
    for_each_tile(bags.count + 1, layout.tiles, layout.lane_bits,
                  [&](std::int64_t bag, std::int64_t tile) {
                    const Range range = bags.range(bag);
                    if (bag < bags.count) return pool_bag(team, bag, range, tile);
                    for (std::int64_t position = range.begin + tile * team.lanes + team.lane;
                         position < range.end; position += layout.tiles * team.lanes) {
                      offset2bag.set_integer(position, BagList::kNoBag);
                    }
                  });
  }

  ASSAY_DEVICE void pool_bag(const RowTeam& team, std::int64_t bag, Range range,
                             std::int64_t tile) const {
    const auto span = team.span<Format>(layout, tile, table.data);
    Pool<Format> pool;
    std::int64_t size = 0;
    for (std::int64_t first = range.begin; first < range.end; first += team.lanes) {
      const std::int64_t position = first + team.lane;
      const std::int64_t row = bags.row(position, position < range.end);
      offset2bag.set_integer(position, bag, tile == 0 && position < range.end);
      size += team.count(row != Lookups::kNoRow);
      pool.add(options, team, team.batch_size(range.end - first), position, row, table, span,
               layout.cut.access);
    }
    pool.finish(options, bag, size, span)
        .template store<HalfAccess::Supported>(output.row(bag), output.stride, span,
                                               layout.cut.access);
    bag_size.set_integer(bag, size, tile == 0 && team.lane == 0);
  }

  typename Pool<Format>::Options options;
};

template <class Format>
typename MaxPool<Format>::Options max_options(Queue& queue, const OutputView& max_indices,
                                              const Cut& cut) {
  const Matrix matrix = output_matrix(queue, max_indices);
  Sequence row;
  row.data = matrix.data;
  row.stride = matrix.stride;
  row.dtype = max_indices.dtype;
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(matrix.data) | matrix.pitch) % kPackBytes == 0;
  return {row, matrix.pitch,
          is_aligned && row.dtype == DType::I64 && row.stride == sizeof(std::int64_t) &&
              cut.access != Access::Element && !cut.is_peeled && cut.length % 2 == 0};
}

}  // namespace

void enqueue(const EmbeddingBag& op, Queue& queue) {
  const Matrix table = input_matrix(queue, op.weight);
  const Matrix output = output_matrix(queue, op.output);
  const BagOperands operands{
      BagList(queue, op.bags, op.weight.sizes[0]),
      table,
      output,
      output_sequence(queue, op.offset2bag),
      output_sequence(queue, op.bag_size),
      RowLayout(op.weight.sizes[1], op.weight.dtype, {table, output}, rows_start_alike(table))};
  const auto launch = [&](const auto& kernel) {
    launch_tiles(queue, kernel, op.bags.count() + 1, operands.layout.tiles,
                 operands.layout.lane_bits);
  };
  with_format(op.weight.dtype, [&]<class Format>(Format) {
    if (op.mode == BagMode::Max) {
      return launch(PoolBags<Format, MaxPool>{
          {}, operands, max_options<Format>(queue, op.max_indices, operands.layout.cut)});
    }
    const auto& weights = op.per_sample_weights;
    launch(PoolBags<Format, SumPool>{{},
                                     operands,
                                     {weights ? input_sequence(queue, *weights) : Sequence(),
                                      weights.has_value(), op.mode == BagMode::Mean}});
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
