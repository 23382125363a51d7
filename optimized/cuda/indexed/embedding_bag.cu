#include "indexed/bag_pieces.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// The pack of each row of a table that one lane pools.
template <class Format>
struct PooledPacks {
  const Matrix& table;
  Span<Pack<Format>::kWidth> span;
  Access access;
};

template <class Format>
struct SumPool {
  using Data = Pack<Format>;
  using Partial = PieceSum<typename RowSum<Format>::Partial>;
  struct Options {
    Sequence sample_weights;
    bool is_weighted;
    bool is_mean;
  };

  ASSAY_DEVICE explicit SumPool(bool /*is_later_piece*/) {}

  ASSAY_DEVICE void add(const Options& options, const RowTeam& team, int count,
                        std::int64_t position, std::int64_t row, const PooledPacks<Format>& from) {
    const auto factor = load_real_if<Format>(options.is_weighted && row != Lookups::kNoRow,
                                             options.sample_weights.address(position));
    sum.add(team, count, row, options.is_weighted, factor, from.table, from.span, from.access);
  }

  ASSAY_DEVICE Partial partial(std::int64_t size) const { return {sum.partial(), size}; }
  ASSAY_DEVICE void merge(const Partial& later, const PooledPacks<Format>&) {
    sum.merge(later.sums);
  }

  ASSAY_DEVICE Data finish(const Options& options, std::int64_t, std::int64_t size,
                           const Span<Data::kWidth>&) const {
    return sum.template divided_by<Format>(options.is_mean ? size : 1);
  }

  RowSum<Format> sum;
};

/// A bag's first row wins unless a later one is strictly greater, so a later NaN never does. A
/// later piece cannot know whether only padding came before it. So it starts from -inf, and names
/// its first row apart.
template <class Format>
struct MaxPool {
  using Real = typename Format::Real;
  using Data = Pack<Format>;
  struct Options {
    Sequence max_indices;  ///< As one row.
    std::int64_t pitch;
    bool stores_pairs;  ///< Whether two neighbouring winners make an aligned pack.
  };
  struct alignas(kPackBytes) Partial {
    Real best[Data::kWidth];
    std::int64_t winners[Data::kWidth];
    std::int64_t size;
    std::int64_t first_row;
  };

  ASSAY_DEVICE explicit MaxPool(bool is_later_piece) : is_later(is_later_piece) {
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i)
      offer(true, i, is_later ? -infinity<Real>() : 0, Lookups::kNoRow);
  }

  ASSAY_DEVICE void add(const Options&, const RowTeam& team, int count, std::int64_t,
                        std::int64_t own_row, const PooledPacks<Format>& from) {
    ASSAY_NO_UNROLL
    for (int first = 0; any_lane(first < count); first += kRows) {
      const RowBatch<Format, kRows> batch(team, first, own_row, from.table, from.span, from.access);
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        if (batch.rows[r] != Lookups::kNoRow) add_row(batch.rows[r], batch.packs[r]);
      }
    }
  }

  ASSAY_DEVICE Partial partial(std::int64_t size) const {
    Partial result{.size = size, .first_row = first_row};
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i) {
      result.best[i] = best[i];
      result.winners[i] = winners[i];
    }
    return result;
  }

  ASSAY_DEVICE void merge(const Partial& later, const PooledPacks<Format>& from) {
    if (later.first_row == Lookups::kNoRow) return;
    if (first_row == Lookups::kNoRow) {
      Data pack;
      pack.load_elements(true,
                         from.table.row(later.first_row) + from.span.first * from.table.stride,
                         from.table.stride, from.span);
      add_row(later.first_row, pack);
    }
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i) offer(false, i, later.best[i], later.winners[i]);
  }

  ASSAY_DEVICE Data finish(const Options& options, std::int64_t bag, std::int64_t,
                           const Span<Data::kWidth>& whole_span) const {
    const auto span = whole_span.for_elements();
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

 private:
  /// The winners of a pack of 16-bit elements leave no registers for more.
  static constexpr int kRows = Data::kSize == 2 ? kRowsInFlight / 2 : kRowsInFlight;

  ASSAY_DEVICE void offer(bool is_first, int i, Real value, std::int64_t row) {
    const bool wins = is_first || value > best[i];
    best[i] = wins ? value : best[i];
    winners[i] = wins ? row : winners[i];
  }

  ASSAY_DEVICE void add_row(std::int64_t row, const Data& pack) {
    const bool is_first = first_row == Lookups::kNoRow;
    if (is_first) first_row = row;
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i) offer(is_first && !is_later, i, pack[i], row);
  }

  bool is_later;
  std::int64_t first_row = Lookups::kNoRow;
  Real best[Data::kWidth]{};
  std::int64_t winners[Data::kWidth]{};
};

struct BagOperands {
  BagList bags;
  Matrix table;
  Matrix output;
  Sequence offset2bag;
  Sequence bag_size;
  RowLayout layout;
};

/// A team for each slot or bag. Its lanes read a batch of indices together, and share them by
/// shuffles.
template <class Format, template <class> class Pool>
struct PoolBags : KernelShape, BagOperands {
  using Partial = typename Pool<Format>::Partial;

  static void launch(Queue& queue, const BagOperands& operands,
                     const typename Pool<Format>::Options& options) {
    const RowLayout& layout = operands.layout;
    PoolBags kernel{{}, operands, options, {queue, operands.bags, layout.packs()}, true};
    launch_tiles(queue, kernel, kernel.units(), layout.tiles, layout.lane_bits);
    kernel.of_slots = false;
    // Even with no bags there may be positions left over.
    launch_tiles(queue, kernel, kernel.units() + 1, layout.tiles, layout.lane_bits);
  }

  constexpr std::int64_t units() const { return of_slots ? split.slots() : bags.count; }

  ASSAY_DEVICE void operator()() const {
    if (!of_slots) {
      bags.for_each_left_over(
          [&](std::int64_t position) { offset2bag.set_integer(position, BagList::kNoBag); });
    }
    for_each_tile(units(), layout.tiles, layout.lane_bits,
                  [&](std::int64_t unit, std::int64_t tile) { pool_piece(unit, tile); });
  }

  ASSAY_DEVICE void pool_piece(std::int64_t unit, std::int64_t tile) const {
    const RowTeam team(layout.lane_bits);
    const BagPiece piece = split.piece(bags, unit, of_slots);
    const PooledPacks<Format> from{table, team.span<Format>(layout, tile, table.data),
                                   layout.cut.access};
    Pool<Format> pool(of_slots);
    int own_size = 0;
    piece.for_each_batch(team, [&](std::int64_t position, bool wanted, int count) {
      const std::int64_t row = bags.row(position, wanted);
      offset2bag.set_integer(position, piece.bag, tile == 0 && wanted);
      own_size += team.count(row != Lookups::kNoRow);
      pool.add(options, team, count, position, row, from);
    });
    if (of_slots) return split.keep(piece, unit, team.pack(tile), pool.partial(own_size));
    if (!piece.exists()) return;
    std::int64_t size = own_size;
    split.merge_later(bags, piece, team.pack(tile), [&](const Partial& later) {
      size += later.size;
      pool.merge(later, from);
    });
    pool.finish(options, piece.bag, size, from.span)
        .template store<HalfAccess::Supported>(output.row(piece.bag), output.stride, from.span,
                                               from.access);
    bag_size.set_integer(piece.bag, size, team.pack(tile) == 0);
  }

  typename Pool<Format>::Options options;
  SplitBags<Partial> split;
  bool of_slots;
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
  with_format(op.weight.dtype, [&]<class Format>(Format) {
    if (op.mode == BagMode::Max) {
      return PoolBags<Format, MaxPool>::launch(
          queue, operands, max_options<Format>(queue, op.max_indices, operands.layout.cut));
    }
    const auto& weights = op.per_sample_weights;
    PoolBags<Format, SumPool>::launch(queue, operands,
                                      {weights ? input_sequence(queue, *weights) : Sequence(),
                                       weights.has_value(), op.mode == BagMode::Mean});
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
