#include "base/in_place.cuh"
#include "indexed/clear.cuh"
#include "indexed/entry_sums.cuh"
#include "indexed/table_jobs.cuh"
#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// Checks the offsets and indices, and lists an entry and a term for each index.
struct ListTableEntries : KernelShape {
  ASSAY_DEVICE void operator()() const {
    list.check_last_offset();
    for (std::int64_t bag = first_item(); bag <= list.bags.count; bag += item_step())
      check_offsets(bag);
    for (std::int64_t position = first_item(); position < list.bags.positions;
         position += item_step()) {
      const std::int64_t bag = list.bags.bag_of(position);
      std::int64_t key = tables.keys;
      Term term{};
      if (bag != BagList::kNoBag) {
        const DeviceTable& table = tables[bag / list.batch];
        const std::int64_t row = list.row(position, table.rows, true);
        if (row == Lookups::kNoRow) atomicCAS(is_bad, 0U, 1U);
        if (row != Lookups::kNoRow && table.width > 0) key = table.first_key + row;
        term = {bag - table.first_bag, factor(bag, position)};
      }
      store(entries + position, {key, position});
      store(terms + position, term);
    }
  }

  ASSAY_DEVICE void check_offsets(std::int64_t bag) const {
    const BagList& bags = list.bags;
    bags.range(bag);
    const bool is_last = bag == bags.count;
    const std::int64_t begin = bags.offsets.integer(bag);
    const std::int64_t end = bags.offsets.integer(bag + 1, !is_last);
    const bool fits = (bag > 0 || begin == 0) && (is_last ? begin == bags.positions : begin <= end);
    if (!fits) atomicCAS(is_bad, 0U, 1U);
  }

  ASSAY_DEVICE double factor(std::int64_t bag, std::int64_t position) const {
    if (!list.is_mean) return list.is_weighted ? list.factors.real(position) : 1;
    const Range range = list.bags.range(bag);
    return 1 / static_cast<double>(range.end - range.begin);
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

/// The first launch has a team for each chunk of the sorted entries, and the second one for each
/// entry. The team at a row's first entry sums that row's gradient, and takes its step. Nothing is
/// written if any index or offset was bad.
template <class Format>
struct StepTableRows : KernelShape {
  using Real = typename Format::Real;
  using Data = Pack<Format>;
  using Sums = EntrySums<Format>;
  using Gradient = typename Sums::Sum;

  constexpr std::int64_t units() const { return of_chunks ? count / kChunk : count; }

  ASSAY_DEVICE void operator()() const {
    if (load(is_bad) != 0) return;
    for_each_tile(units(), 1, tables.widest.lane_bits, [&](std::int64_t unit, std::int64_t) {
      const std::int64_t key =
          of_chunks ? key_of_chunk(entries + unit * kChunk, unit < units(), tables.keys)
                    : key_that_starts_at(unit);
      const bool exists = key != tables.keys;
      if (!any_lane(exists)) return;
      Range range{};
      if (exists)
        range = of_chunks ? Range{unit * kChunk, (unit + 1) * kChunk}
                          : Range{unit, end_of_key(unit, key)};
      const DeviceTable& table = tables[tables.find(&DeviceTable::first_key, key)];
      step_row(table, key - table.first_key, range);
    });
  }

  TableList tables;
  const Entry* entries;
  const Term* terms;
  typename Sums::Partial* partials;
  const unsigned* is_bad;
  std::int64_t count;
  StepOptions options;
  bool of_chunks;

 private:
  /// `tables.keys` unless this is a row's first entry.
  ASSAY_DEVICE std::int64_t key_that_starts_at(std::int64_t position) const {
    std::int64_t key = tables.keys, before = tables.keys;
    load_if(position < count, &entries[position].key, key);
    load_if(position < count && position > 0, &entries[position - 1].key, before);
    return key == before ? tables.keys : key;
  }

  /// Most rows have few entries, so the search starts close by.
  ASSAY_DEVICE std::int64_t end_of_key(std::int64_t begin, std::int64_t key) const {
    const auto key_at = [&](std::int64_t position) { return load(&entries[position].key); };
    std::int64_t reach = 1;
    while (begin + reach < count && key_at(begin + reach) == key) reach *= 2;
    return lower_bound(begin + reach / 2 + 1, smaller(begin + reach, count), key + 1, key_at);
  }

  /// Only a whole warp has several tiles, so all teams of a warp make the same turns here.
  ASSAY_DEVICE void step_row(const DeviceTable& table, std::int64_t row, Range range) const {
    const RowTeam team(tables.widest.lane_bits);
    const RowLayout& layout = table.layout;
    const bool exists = range.begin < range.end;
    const bool is_rowwise = options.optimizer == Optimizer::RowwiseAdagrad && !of_chunks;
    // A row-wise step needs the squares of all tiles first, so it sums several tiles twice.
    const std::int64_t measured = is_rowwise ? layout.tiles : 0;
    const std::int64_t first_stepped = measured > 1 ? measured : 0;
    CompensatedSum<Real> squares;
    Real divisor = 1;
    ASSAY_NO_UNROLL
    for (std::int64_t turn = 0; turn < first_stepped + layout.tiles; ++turn) {
      const std::int64_t tile = turn < first_stepped ? turn : turn - first_stepped;
      auto span = team.span<Format>(layout, tile, nullptr);
      if (!exists) span.held = 0;
      const Gradient gradient =
          Sums{entries, terms, partials + team.pack(tile), tables.widest.packs(), of_chunks}.add_up(
              team, range, in_global_memory(table.pooled), span, layout.cut.access);
      if (turn < measured) {
        ASSAY_UNROLL
        for (int i = 0; i < Data::kWidth; ++i) {
          if (span.has(i)) squares.add(gradient.sums[i].value * gradient.sums[i].value);
        }
      }
      if (turn + 1 == measured) {
        const Real mean = team.sum(squares.value) / static_cast<Real>(table.width);
        divisor = team.from(0, add_to_state(in_global_memory(table.state).row(row), mean,
                                            exists && team.lane == 0));
      }
      if (!of_chunks && turn >= first_stepped) step_pack(table, row, span, gradient, divisor);
    }
  }

  /// Gives the divisor of the step.
  ASSAY_DEVICE Real add_to_state(char* address, Real gain, bool wanted) const {
    return renew_state(address, load_real_if<F32>(wanted, address) + gain, wanted);
  }

  ASSAY_DEVICE Real renew_state(char* address, Real state, bool wanted) const {
    store_real_if<F32>(wanted, address, static_cast<float>(state));
    return std::sqrt(state) + static_cast<Real>(options.eps);
  }

  ASSAY_DEVICE void step_pack(const DeviceTable& table, std::int64_t row,
                              const Span<Data::kWidth>& span, const Gradient& gradient,
                              Real divisor) const {
    const Matrix weights = in_global_memory(table.weights), state = in_global_memory(table.state);
    const Access access = table.layout.cut.access;
    const bool is_adagrad = options.optimizer == Optimizer::Adagrad;
    const auto each = span.for_elements();
    const auto state_of = [&](int i) {
      return state.row(row) + (each.first + each.distance(i)) * state.stride;
    };
    Data old, stepped;
    if (!options.assigns)
      old.template load<HalfAccess::Supported>(weights.row(row), weights.stride, span, access);
    float old_state[Data::kWidth]{};
    if (is_adagrad) {
      ASSAY_UNROLL
      for (int i = 0; i < Data::kWidth; ++i)
        old_state[i] = load_real_if<F32>(span.has(i), state_of(i));
    }
    ASSAY_UNROLL
    for (int i = 0; i < Data::kWidth; ++i) {
      const Real g = gradient.sums[i].value;
      if (is_adagrad) divisor = renew_state(state_of(i), old_state[i] + g * g, span.has(i));
      stepped.set(i, options.assigns ? g : old[i] - static_cast<Real>(options.lr) * g / divisor);
    }
    stepped.template store<HalfAccess::Supported>(weights.row(row), weights.stride, span, access);
  }
};

struct ClearTables : TableKernel<Clearing> {
  ASSAY_DEVICE void operator()() const {
    jobs.for_each([](const Clearing& table, std::int64_t job) { table.run(job); });
  }
};

void step_tables(Queue& queue, const std::vector<DeviceTable>& described, const TableBags& bags,
                 DType dtype, const StepOptions& options) {
  const TableBagList list(queue, bags, std::ssize(described));
  const TableList tables(queue, described, list.batch, Tiles::Together);
  // The caller's error flag may be absent, or still raised by an earlier call.
  const Words<4> zeros{};
  auto* const is_bad = reinterpret_cast<unsigned*>(upload(queue, &zeros, sizeof zeros));
  const std::int64_t count = list.bags.positions;
  auto* const entries = allocate<Entry>(queue, count);
  auto* const terms = allocate<Term>(queue, count);
  launch_items(queue, ListTableEntries{{}, list, tables, entries, terms, is_bad},
               std::max(count, list.bags.count + 1));
  const Entry* const sorted = sort_entries(queue, entries, count, tables.keys);
  with_format(dtype, [&]<class Format>(Format) {
    auto* const partials = allocate<typename EntrySums<Format>::Partial>(
        queue, count / kChunk * tables.widest.packs());
    for (const bool of_chunks : {true, false}) {
      const StepTableRows<Format> kernel{{},     tables, sorted,  terms,    partials,
                                         is_bad, count,  options, of_chunks};
      launch_tiles(queue, kernel, kernel.units(), 1, tables.widest.lane_bits);
    }
  });
}

}  // namespace

void enqueue(const TableBatchedEmbeddingBagUpdate& op, Queue& queue) {
  Matrix grad = input_matrix(queue, op.grad);
  std::vector<DeviceTable> tables;
  for (const OutputView& view : op.weights) {
    tables.push_back(
        describe_table(matrix_of(in_place(queue, view), view), view, grad, /*may_peel=*/false));
    if (op.optimizer == Optimizer::Sgd) continue;
    OutputView sums = op.state[tables.size() - 1];
    if (sums.rank() == 1) sums = {sums.data, sums.dtype, {sums.sizes[0], 1}, {sums.strides[0], 1}};
    tables.back().state = matrix_of(in_place(queue, sums), sums);
  }
  step_tables(queue, tables, op.bags, op.grad.dtype, {false, op.optimizer, op.lr, op.eps});
}

void enqueue(const TableBatchedEmbeddingBagBackward& op, Queue& queue) {
  Matrix grad = input_matrix(queue, op.grad);
  std::vector<DeviceTable> tables;
  std::vector<Clearing> cleared;
  for (const OutputView& view : op.grad_weights) {
    tables.push_back(describe_table(output_matrix(queue, view), view, grad, /*may_peel=*/false));
    cleared.emplace_back(tables.back().weights, view.sizes[0], view.sizes[1], view.dtype);
  }
  const TableJobs<Clearing> jobs(queue, cleared,
                                 [](const Clearing& table) { return table.jobs(); });
  launch_jobs(queue, ClearTables{{{}, jobs}}, jobs.size());
  step_tables(queue, tables, op.bags, op.grad.dtype, {true, Optimizer::Sgd, 0, 0});
}

}  // namespace assay::cuda::ASSAY_BACKEND
