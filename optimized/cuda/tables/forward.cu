#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// One lane's pack of a sum of a float table's rows.
template <class Format>
struct FloatRows {
  using Sums = RowSum<Format, kRowsInFlight / 2>;

  ASSAY_DEVICE FloatRows(const TablePiece& own, int /*bits*/)
      : own(own), span(own.team.span<Format>(own.table.layout, own.tile, own.table.weights.data)) {}

  ASSAY_DEVICE void add(const TableBagList& list, std::int64_t position, std::int64_t row,
                        int count) {
    sums.add(own.team, count, row, list.is_weighted,
             list.weight<Format>(position, row != Lookups::kNoRow),
             in_global_memory(own.table.weights), span, own.table.layout.cut.access);
  }

  ASSAY_DEVICE void store(char* out, std::int64_t divisor) const {
    sums.template divided_by<Format>(divisor).template store<HalfAccess::Supported>(
        out, own.table.pooled.stride, span, own.table.layout.cut.access);
  }

  const TablePiece& own;
  Span<Pack<Format>::kWidth> span;
  Sums sums;
};

/// The same for a quantised table, where a pack is eight columns, and so `bits` bytes. Each lane
/// reads the scale and bias of one entry, and shares them.
class QuantizedRows {
 public:
  static constexpr int kColumns = 8;
  using Sums = ColumnTotals<float, kColumns>;

  ASSAY_DEVICE QuantizedRows(const TablePiece& own, int bits)
      : own_(own), weights_(in_global_memory(own.table.weights)), bits_(bits) {}

  ASSAY_DEVICE void add(const TableBagList& list, std::int64_t position, std::int64_t row,
                        int count) {
    const RowTeam& team = own_.team;
    const float weight = list.weight<F32>(position, row != Lookups::kNoRow);
    std::uint64_t trailer[1];
    read({row}, own_.table.width * bits_ / 8, bits_ == 8 ? 8 : 4, trailer);
    const float own_scale = weight * trailing_number(trailer[0], 0);
    const float own_bias = weight * trailing_number(trailer[0], 1);

    const bool has_columns = first_column() < own_.table.width;
    ASSAY_NO_UNROLL
    for (int first = 0; any_lane(first < count); first += kRowsInFlight) {
      std::int64_t rows[kRowsInFlight];
      ASSAY_UNROLL
      for (int r = 0; r < kRowsInFlight; ++r) {
        const std::int64_t named = team.from(first + r, row);
        rows[r] = has_columns ? named : Lookups::kNoRow;
      }
      // The last pack may reach into the scale and bias, but never past them.
      std::uint64_t codes[kRowsInFlight];
      read(rows, team.pack(own_.tile) * bits_, bits_, codes);
      Sums::Partial terms{};
      ASSAY_UNROLL
      for (int r = 0; r < kRowsInFlight; ++r) {
        const float scale = team.from(first + r, own_scale), bias = team.from(first + r, own_bias);
        ASSAY_UNROLL
        for (int i = 0; i < kColumns; ++i) {
          const unsigned code = static_cast<unsigned>(codes[r] >> i * bits_) & ((1U << bits_) - 1);
          terms.sums[i] += std::fma(scale, static_cast<float>(code), bias);
        }
      }
      if (first < count) sums.merge(terms);
    }
  }

  ASSAY_DEVICE void store(char* out, std::int64_t divisor) const {
    constexpr int kWidth = Pack<F32>::kWidth;
    const std::int64_t stride = own_.table.pooled.stride;
    ASSAY_UNROLL
    for (int first = 0; first < kColumns; first += kWidth) {
      sums.divided_by<F32>(divisor, first)
          .store(out, stride, Span<kWidth>::consecutive(first_column() + first, own_.table.width),
                 Pack<F32>::access_of(out, stride));
    }
  }

  Sums sums;

 private:
  ASSAY_DEVICE std::int64_t first_column() const { return own_.team.pack(own_.tile) * kColumns; }

  ASSAY_DEVICE float trailing_number(std::uint64_t trailer, int number) const {
    return bits_ == 8 ? F32::widen(static_cast<std::uint32_t>(trailer >> 32 * number))
                      : widen_f16(static_cast<std::uint16_t>(trailer >> 16 * number));
  }

  /// `count` bytes of each row from number `first` on, in the widest words that are aligned.
  template <int kRows>
  ASSAY_DEVICE void read(const std::int64_t (&rows)[kRows], std::int64_t first, int count,
                         std::uint64_t (&bytes)[kRows]) const {
    const auto starts =
        reinterpret_cast<std::uintptr_t>(weights_.data) | weights_.pitch | first | count;
    switch (weights_.stride == 1 ? starts & -starts : 1) {
      case 8: return read_words<std::uint64_t>(rows, first, count, bytes);
      case 4: return read_words<std::uint32_t>(rows, first, count, bytes);
      case 2: return read_words<std::uint16_t>(rows, first, count, bytes);
      default: return read_words<std::uint8_t>(rows, first, count, bytes);
    }
  }

  template <class Word, int kRows>
  ASSAY_DEVICE void read_words(const std::int64_t (&rows)[kRows], std::int64_t first, int count,
                               std::uint64_t (&bytes)[kRows]) const {
    ASSAY_UNROLL
    for (std::uint64_t& of_row : bytes) of_row = 0;
    ASSAY_NO_UNROLL
    for (int done = 0; done < (sizeof(Word) == 8 ? 8 : count); done += sizeof(Word)) {
      Word words[kRows]{};
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        load_if(rows[r] != Lookups::kNoRow,
                as<Word>(weights_.row(rows[r]) + (first + done) * weights_.stride), words[r]);
      }
      ASSAY_UNROLL
      for (int r = 0; r < kRows; ++r) bytes[r] |= std::uint64_t{words[r]} << 8 * done;
    }
  }

  const TablePiece& own_;
  Matrix weights_;
  int bits_;
};

template <class Rows>
struct PoolTableBags
    : TablePieceKernel<SplitBags<PieceSum<typename Rows::Sums::Partial>>, Tiles::Apart> {
  static void pool(Queue& queue, const TableBags& bags, std::vector<DeviceTable> described,
                   int bits = 0) {
    const TableBagList list(queue, bags, std::ssize(described));
    const TableList tables(queue, std::move(described), list.batch, Tiles::Apart);
    PoolTableBags::launch(
        queue, PoolTableBags{{{}, list, tables, {queue, list.bags, tables.widest.packs()}}, bits});
  }

  ASSAY_DEVICE void operator()() const {
    this->for_each_piece([&](const TablePiece& own) {
      const TableBagList& list = this->list;
      Rows rows(own, bits);
      own.piece.for_each_batch(own.team, [&](std::int64_t position, bool wanted, int count) {
        rows.add(list, position, list.row(position, own.table.rows, wanted), count);
      });
      const std::int64_t pack = own.team.pack(own.tile);
      std::int64_t size = own.piece.length;
      if (this->of_slots)
        return this->pieces.keep(own.piece, own.slot, pack, {rows.sums.partial(), size});
      if (!own.piece.exists()) return;
      this->pieces.merge_later(list.bags, own.piece, pack, [&](const auto& later) {
        size += later.size;
        rows.sums.merge(later.sums);
      });
      rows.store(in_global_memory(own.table.pooled).row(own.sample()), list.is_mean ? size : 1);
    });
  }

  int bits;  ///< Of a quantised table's codes.
};

}  // namespace

void enqueue(const TableBatchedEmbeddingBag& op, Queue& queue) {
  Matrix out = output_matrix(queue, op.output);
  std::vector<DeviceTable> tables;
  for (const TensorView& view : op.weights)
    tables.push_back(describe_table(input_matrix(queue, view), view, out));
  with_format(op.output.dtype, [&]<class Format>(Format) {
    PoolTableBags<FloatRows<Format>>::pool(queue, op.bags, std::move(tables));
  });
}

void enqueue(const QuantizedEmbeddingBag& op, Queue& queue) {
  Matrix out = output_matrix(queue, op.output);
  std::vector<DeviceTable> tables;
  for (const TensorView& view : op.weights) {
    const std::int64_t width = quantized_width(view.sizes[1], op.bits);
    tables.push_back({input_matrix(queue, view),
                      take_columns(out, width),
                      {},
                      view.sizes[0],
                      width,
                      RowLayout(cut_into_elements(divide_up(width, QuantizedRows::kColumns)))});
  }
  PoolTableBags<QuantizedRows>::pool(queue, op.bags, std::move(tables), static_cast<int>(op.bits));
}

}  // namespace assay::cuda::ASSAY_BACKEND
