#include "indexed/table_jobs.cuh"
#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

struct PooledTable {
  Matrix weights;
  Matrix out;
  std::int64_t rows;
  std::int64_t first_bag;
  RowLayout layout;
};

/// A team for each tile of each bag, as for a single table.
template <class Format>
struct PoolTableBags : TableKernel<PooledTable> {
  ASSAY_DEVICE void operator()() const {
    jobs.for_each([&](const PooledTable& table, std::int64_t job) {
      const std::int64_t own = (job * kBlock + thread_number()) >> table.layout.lane_bits;
      const std::int64_t sample = table.layout.tiles == 1 ? own : own / table.layout.tiles;
      if (sample < list.batch) pool_bag(table, sample, own - sample * table.layout.tiles);
    });
  }

  ASSAY_DEVICE void pool_bag(const PooledTable& table, std::int64_t sample,
                             std::int64_t tile) const {
    const RowTeam team(table.layout.lane_bits);
    const Range range = list.bags.range(table.first_bag + sample);
    const auto span = team.span<Format>(table.layout, tile, table.weights.data);
    RowSum<Format, kRowsInFlight / 2> sum;
    for (std::int64_t first = range.begin; first < range.end; first += team.lanes) {
      const std::int64_t position = first + team.lane;
      const std::int64_t row = list.row(position, table.rows, position < range.end);
      sum.add(team, team.batch_size(range.end - first), row, list.is_weighted,
              list.weight<Format>(position, row != Lookups::kNoRow),
              in_global_memory(table.weights), span, table.layout.cut.access);
    }
    sum.divided_by(list.is_mean ? range.end - range.begin : 1)
        .template store<HalfAccess::Supported>(in_global_memory(table.out).row(sample),
                                               table.out.stride, span, table.layout.cut.access);
  }

  TableBagList list;
};

/// A team for each bag. Each lane reads the index, scale and bias of one entry and shares them, and
/// adds up four columns of all the entries.
struct PoolQuantizedBags : KernelShape {
  static constexpr int kColumns = 4;

  struct Share {
    std::int64_t row;
    float scale, bias;
  };

  ASSAY_DEVICE void operator()() const {
    const RowTeam team(tables.lane_bits);
    for_each_tile(list.bags.count, 1, tables.lane_bits, [&](std::int64_t bag, std::int64_t) {
      const DeviceTable& table = tables[bag / list.batch];
      const Range range = list.bags.range(bag);
      char* const to = out.row(bag % list.batch) + table.column * out.stride;
      // A table of no columns still has indices to check.
      for (std::int64_t first = 0; first == 0 || first < table.width;
           first += team.lanes * kColumns)
        pool_columns(team, table, range, first + team.lane * kColumns, to);
    });
  }

  /// `count` bytes of a row from number `first` on, as far as they come before `end`.
  static ASSAY_DEVICE std::uint32_t read_bytes(const DeviceTable& table, std::int64_t row,
                                               std::int64_t first, int count, std::int64_t end) {
    std::uint32_t word = 0;
    ASSAY_UNROLL
    for (int i = 0; i < 4; ++i) {
      std::uint8_t byte = 0;
      load_if(row != Lookups::kNoRow && i < count && first + i < end,
              as<std::uint8_t>(table.weights.row(row) + (first + i) * table.weights.stride), byte);
      word |= std::uint32_t{byte} << 8 * i;
    }
    return word;
  }

  ASSAY_DEVICE Share read_share(const DeviceTable& table, std::int64_t position,
                                bool wanted) const {
    const std::int64_t row = list.row(position, table.rows, wanted);
    const std::int64_t codes = table.width * bits / 8;
    const float weight = list.weight<F32>(position, wanted);
    const std::uint32_t low = read_bytes(table, row, codes, 4, codes + 4);
    const std::uint32_t high = read_bytes(table, row, codes + 4, bits == 8 ? 4 : 0, codes + 8);
    if (bits == 8) return {row, weight * F32::widen(low), weight * F32::widen(high)};
    return {row, weight * widen_f16(static_cast<std::uint16_t>(low)),
            weight * widen_f16(static_cast<std::uint16_t>(low >> 16))};
  }

  ASSAY_DEVICE void pool_columns(const RowTeam& team, const DeviceTable& table, Range range,
                                 std::int64_t column, char* to) const {
    CompensatedSum<float> sums[kColumns];
    for (std::int64_t first = range.begin; first < range.end; first += team.lanes) {
      const Share own = read_share(table, first + team.lane, first + team.lane < range.end);
      for (int lane = 0; lane < team.batch_size(range.end - first); ++lane) {
        const Share entry = team.from(lane, own);
        const std::uint32_t codes = read_bytes(table, entry.row, column * bits / 8,
                                               kColumns * bits / 8, table.width * bits / 8);
        ASSAY_UNROLL
        for (int i = 0; i < kColumns; ++i) {
          const auto code = static_cast<float>(codes >> i * bits & ((1U << bits) - 1));
          sums[i].add(std::fma(entry.scale, code, entry.bias));
        }
      }
    }
    const std::int64_t size = range.end - range.begin;
    const float divisor = list.is_mean && size > 1 ? static_cast<float>(size) : 1;
    ASSAY_UNROLL
    for (int i = 0; i < kColumns; ++i) {
      store_real_if<F32>(column + i < table.width, to + (column + i) * out.stride,
                         sums[i].value / divisor);
    }
  }

  TableBagList list;
  TableList tables;
  Matrix out;
  int bits;
};

}  // namespace

void enqueue(const TableBatchedEmbeddingBag& op, Queue& queue) {
  const TableBagList list(queue, op.bags, std::ssize(op.weights));
  check_offsets(queue, list);
  Matrix out = output_matrix(queue, op.output);
  std::vector<PooledTable> tables;
  for (const TensorView& view : op.weights) {
    const Matrix weights = input_matrix(queue, view);
    tables.push_back(
        {weights, out, view.sizes[0], std::ssize(tables) * list.batch,
         RowLayout(view.sizes[1], view.dtype, {weights, out}, rows_start_alike(weights))});
    if (list.batch > 0) out.data += view.sizes[1] * out.stride;
  }
  const TableJobs<PooledTable> jobs(queue, tables, [&](const PooledTable& table) {
    return divide_up(list.batch * table.layout.tiles * table.layout.lanes(), kBlock);
  });
  with_format(op.output.dtype, [&]<class Format>(Format) {
    launch_jobs(queue, PoolTableBags<Format>{{{}, jobs}, list}, jobs.size());
  });
}

void enqueue(const QuantizedEmbeddingBag& op, Queue& queue) {
  const TableBagList list(queue, op.bags, std::ssize(op.weights));
  check_offsets(queue, list);
  std::vector<DeviceTable> described;
  for (const TensorView& view : op.weights) {
    described.push_back(
        {input_matrix(queue, view), {}, view.sizes[0], quantized_width(view.sizes[1], op.bits)});
  }
  const TableList tables(queue, std::move(described), PoolQuantizedBags::kColumns);
  launch_tiles(queue,
               PoolQuantizedBags{
                   {}, list, tables, output_matrix(queue, op.output), static_cast<int>(op.bits)},
               list.bags.count, 1, tables.lane_bits);
}

}  // namespace assay::cuda::ASSAY_BACKEND
