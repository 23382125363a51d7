#include "base/in_place.cuh"
#include "indexed/scatter.cuh"
#include "indexed/table_jobs.cuh"
#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// Checks the indices, and lists an entry and a term for each. A term's `row` is its bag.
template <class Format>
struct ListTableEntries : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t position = first_item(); position < list.bags.positions;
         position += item_step()) {
      const std::int64_t bag = list.bags.bag_of(position);
      std::int64_t key = tables.keys;
      double factor = 0;
      if (bag != BagList::kNoBag) {
        const DeviceTable& table = tables[bag / list.batch];
        const std::int64_t row = list.row(position, table.rows, true);
        if (row == Lookups::kNoRow) atomicCAS(is_bad, 0U, 1U);
        if (row != Lookups::kNoRow && table.width > 0) key = table.first_key + row;
        const Range range = list.bags.range(bag);
        factor = list.is_mean ? 1 / static_cast<double>(range.end - range.begin)
                              : list.weight<Format>(position, true);
      }
      store(entries + position, {key, position});
      store(terms + position, {bag, factor});
    }
  }

  TableBagList list;
  TableList tables;
  Entry* entries;
  Term* terms;
  unsigned* is_bad;
};

struct StepOptions {
  bool assigns;  ///< The row becomes its gradient, and there is no optimiser.
  Optimizer optimizer;
  double lr, eps;
};

/// A team for each sorted entry. The one at a row's first entry sums that row's gradient, and takes
/// its step. Nothing is written if any index or offset was bad.
template <class Format>
struct StepTableRows : KernelShape {
  using Real = typename Format::Real;

  ASSAY_DEVICE void operator()() const {
    if (load(is_bad) != 0) return;
    const RowTeam team(tables.lane_bits);
    for_each_tile(count, 1, tables.lane_bits, [&](std::int64_t begin, std::int64_t) {
      const Entry first = load(entries + begin);
      if (first.key == tables.keys || (begin > 0 && load(&entries[begin - 1].key) == first.key))
        return;
      std::int64_t end = begin + 1;
      while (end < count && load(&entries[end].key) == first.key) ++end;
      const DeviceTable& table = tables[load(&terms[first.source].row) / batch];
      step_row(team, table, first.key - table.first_key, {begin, end});
    });
  }

  ASSAY_DEVICE Real gradient(const DeviceTable& table, Range range, std::int64_t column) const {
    CompensatedSum<Real> sum;
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const Term term = load(terms + load(&entries[i].source));
      char* const address = grad.row(term.row % batch) + (table.column + column) * grad.stride;
      sum.add(static_cast<Real>(term.factor) * load_real_if<Format>(true, address));
    }
    return sum.value;
  }

  /// Gives the divisor of the step.
  ASSAY_DEVICE Real add_to_state(char* address, Real gain, bool wanted) const {
    const Real state = load_real_if<F32>(wanted, address) + gain;
    store_real_if<F32>(wanted, address, static_cast<float>(state));
    return std::sqrt(state) + static_cast<Real>(options.eps);
  }

  ASSAY_DEVICE void step_row(const RowTeam& team, const DeviceTable& table, std::int64_t row,
                             Range range) const {
    Real divisor = 1;
    if (options.optimizer == Optimizer::RowwiseAdagrad) {
      CompensatedSum<Real> squares;
      for (std::int64_t c = team.lane; c < table.width; c += team.lanes) {
        const Real g = gradient(table, range, c);
        squares.add(g * g);
      }
      const Real mean = team.sum(squares.value) / static_cast<Real>(table.width);
      divisor = team.from(0, add_to_state(table.state.row(row), mean, team.lane == 0));
    }
    for (std::int64_t c = team.lane; c < table.width; c += team.lanes) {
      const Real g = gradient(table, range, c);
      if (options.optimizer == Optimizer::Adagrad)
        divisor = add_to_state(table.state.row(row) + c * table.state.stride, g * g, true);
      char* const address = table.weights.row(row) + c * table.weights.stride;
      const Real old = load_real_if<Format>(!options.assigns, address);
      store_real_if<Format>(
          true, address, options.assigns ? g : old - static_cast<Real>(options.lr) * g / divisor);
    }
  }

  TableList tables;
  Matrix grad;
  const Entry* entries;
  const Term* terms;
  const unsigned* is_bad;
  std::int64_t count;
  std::int64_t batch;
  StepOptions options;
};

template <class Format>
struct ClearTables : TableKernel<DeviceTable> {
  static constexpr int kRounds = 8;

  ASSAY_DEVICE void operator()() const {
    jobs.for_each([](const DeviceTable& table, std::int64_t job) {
      ASSAY_NO_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        const std::int64_t i = (job * kRounds + round) * kBlock + thread_number();
        const std::int64_t row = i / table.width;
        store_real_if<Format>(row < table.rows,
                              in_global_memory(table.weights).row(row) +
                                  (i - row * table.width) * table.weights.stride,
                              0);
      }
    });
  }
};

/// A team for each entry.
template <class Format>
struct DotTableRows : KernelShape {
  ASSAY_DEVICE void operator()() const {
    const RowTeam team(tables.lane_bits);
    for_each_tile(
        list.bags.positions, 1, tables.lane_bits, [&](std::int64_t position, std::int64_t) {
          const std::int64_t bag = list.bags.bag_of(position);
          if (bag == BagList::kNoBag) return;
          const DeviceTable& table = tables[bag / list.batch];
          const std::int64_t row = list.row(position, table.rows, true);
          if (row == Lookups::kNoRow) return;
          char* const own_grad = grad.row(bag % list.batch) + table.column * grad.stride;
          CompensatedSum<typename Format::Real> sum;
          for (std::int64_t c = team.lane; c < table.width; c += team.lanes) {
            sum.add(load_real_if<Format>(true, own_grad + c * grad.stride) *
                    load_real_if<Format>(true, table.weights.row(row) + c * table.weights.stride));
          }
          store_real_if<Format>(team.lane == 0, out.address(position), team.sum(sum.value));
        });
  }

  TableBagList list;
  TableList tables;
  Matrix grad;
  Sequence out;
};

void step_tables(Queue& queue, const std::vector<DeviceTable>& described, const TableBags& bags,
                 const TensorView& grad, const StepOptions& options) {
  const TableBagList list(queue, bags, std::ssize(described));
  const TableList tables(queue, described);
  // The caller's error flag may be absent, or still raised by an earlier call.
  const Words<4> zeros{};
  auto* const is_bad = reinterpret_cast<unsigned*>(upload(queue, &zeros, sizeof zeros));
  check_offsets(queue, list, is_bad);
  const std::int64_t count = list.bags.positions;
  if (count == 0) return;
  auto* const entries = allocate<Entry>(queue, count);
  auto* const terms = allocate<Term>(queue, count);
  with_format(grad.dtype, [&]<class Format>(Format) {
    launch_items(queue, ListTableEntries<Format>{{}, list, tables, entries, terms, is_bad}, count);
    const Entry* const sorted = sort_entries(queue, entries, count, tables.keys);
    launch_tiles(queue,
                 StepTableRows<Format>{{},
                                       tables,
                                       input_matrix(queue, grad),
                                       sorted,
                                       terms,
                                       is_bad,
                                       count,
                                       list.batch,
                                       options},
                 count, 1, tables.lane_bits);
  });
}

}  // namespace

void enqueue(const TableBatchedEmbeddingBagUpdate& op, Queue& queue) {
  std::vector<DeviceTable> tables;
  for (const OutputView& view : op.weights) {
    Matrix state{};
    if (op.optimizer != Optimizer::Sgd) {
      OutputView sums = op.state[tables.size()];
      if (sums.rank() == 1)
        sums = {sums.data, sums.dtype, {sums.sizes[0], 1}, {sums.strides[0], 1}};
      state = matrix_of(in_place(queue, sums), sums);
    }
    tables.push_back({matrix_of(in_place(queue, view), view), state, view.sizes[0], view.sizes[1]});
  }
  step_tables(queue, tables, op.bags, op.grad, {false, op.optimizer, op.lr, op.eps});
}

void enqueue(const TableBatchedEmbeddingBagBackward& op, Queue& queue) {
  std::vector<DeviceTable> tables;
  for (const OutputView& view : op.grad_weights)
    tables.push_back({output_matrix(queue, view), {}, view.sizes[0], view.sizes[1]});
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    const TableJobs<DeviceTable> jobs(queue, tables, [](const DeviceTable& table) {
      return divide_up(table.rows * table.width, ClearTables<Format>::kRounds * kBlock);
    });
    launch_jobs(queue, ClearTables<Format>{{{}, jobs}}, jobs.size());
  });
  step_tables(queue, tables, op.bags, op.grad, {true, Optimizer::Sgd, 0, 0});
}

void enqueue(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op, Queue& queue) {
  const TableBagList list(queue, op.bags, std::ssize(op.weights));
  check_offsets(queue, list);
  std::vector<DeviceTable> described;
  for (const TensorView& view : op.weights)
    described.push_back({input_matrix(queue, view), {}, view.sizes[0], view.sizes[1]});
  const TableList tables(queue, std::move(described));
  const Matrix grad = input_matrix(queue, op.grad);
  const Sequence out = output_sequence(queue, op.grad_per_sample_weights);
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    launch_tiles(queue, DotTableRows<Format>{{}, list, tables, grad, out}, list.bags.positions, 1,
                 tables.lane_bits);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
