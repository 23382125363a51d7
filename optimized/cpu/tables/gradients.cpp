#include <algorithm>
#include <vector>

#include "assay/ops/table_bags.hpp"
#include "base/off_stack.hpp"
#include "indexed/jobs.hpp"
#include "indexed/pool.hpp"
#include "tables/row_block.hpp"
#include "tables/sorted_lookups.hpp"
#include "tables/step_rows.hpp"

namespace assay::cpu {
namespace {

/// The sums of rows' gradients wait for their step in half of the L1 cache.
constexpr std::int64_t kSumBytes = 16 << 10;

/// Sums the gradients of one table's rows, a block at a time, and takes the step of each.
class RowStepper {
 public:
  RowStepper(const StepRule& rule, const Matrix& grad, const SortedLookups::Keys& keys)
      : rule_(rule),
        grad_(grad),
        keys_(keys),
        wide_(wide_dtype(grad.dtype)),
        row_bytes_(grad.columns * size_of(wide_)),
        most_sums_(std::clamp<std::int64_t>(kSumBytes / row_bytes_, 1, kBlockBags)),
        storage_(divide_up(most_sums_ * row_bytes_, kLineBytes)),
        sums_{storage_.data(), wide_, most_sums_, grad.columns, grad.columns, 1} {}

  /// Takes the rows whose first entry is among the sorted entries [begin, end).
  void run(std::int64_t begin, std::int64_t end) {
    const SortedLookups::Keys keys = keys_;
    while (begin > 0 && begin < end && keys.row(begin) == keys.row(begin - 1)) ++begin;
    const bool reads_in_place = grad_.dtype == wide_ && grad_.has_dense_rows();
    const std::int64_t pitch = grad_.pitch * size_of(grad_.dtype);
    auto& [block, starts, steps] = *lists_;
    block.starts = starts.data();
    block.bags = starts[0] = 0;
    for (std::int64_t last = begin; begin < end; begin = last) {
      const std::int64_t row = keys.row(begin);
      while (last < keys.count && keys.row(last) == row) ++last;
      const std::int64_t entries = last - begin;
      if (entries == 1 && reads_in_place) {
        const GradientTerm term = keys.term(begin);
        steps[pending_++] = {row, advance(grad_.data, term.sample * pitch), term.factor};
      } else if (entries <= kBlockEntries) {
        if (block.bags == most_sums_ || block.entries() + entries > kBlockEntries) flush();
        list_terms(begin, last, block, block.entries());
        steps[pending_++] = {row, advance(sums_.data, block.bags * row_bytes_), 1};
        starts[block.bags + 1] = starts[block.bags] + entries;
        ++block.bags;
      } else {
        flush();
        const auto list = [&](std::int64_t from, std::int64_t to, RowBlock& part) {
          list_terms(begin + from, begin + to, part, 0);
        };
        pool_many_rows(format_of(grad_), entries, list, sums_, false);
        steps[pending_++] = {row, sums_.data, 1};
        flush();
      }
      if (pending_ == kBlockBags) flush();
    }
    flush();
  }

 private:
  struct Lists {
    RowBlock block;
    std::array<std::int64_t, kBlockBags + 1> starts;
    std::array<RowStep, kBlockBags> steps;
  };

  void list_terms(std::int64_t begin, std::int64_t end, RowBlock& block, std::int64_t at) const {
    const SortedLookups::Keys keys = keys_;
    const auto first = reinterpret_cast<std::uintptr_t>(grad_.data);
    const std::int64_t pitch = grad_.pitch * size_of(grad_.dtype);
    const bool has_factors = block.has_factors = keys.has_factors();
    const bool is_f64 = wide_ == DType::F64;
    for (std::int64_t i = begin; i < end; ++i, ++at) {
      const GradientTerm term = keys.term(i);
      block.rows[at] = first + term.sample * pitch;
      if (!has_factors) continue;
      if (is_f64) {
        block.f64_factors[at] = term.factor;
      } else {
        block.f32_factors[at] = static_cast<float>(term.factor);
      }
    }
  }

  void flush() {
    RowBlock& block = lists_->block;
    if (block.bags > 0) {
      block.look_ahead();
      pool_rows(format_of(grad_), block, sums_.row_range(0, block.bags), {});
    }
    if (pending_ > 0) step_rows(rule_, std::span(lists_->steps).first(pending_));
    block.bags = pending_ = 0;
  }

  StepRule rule_;
  Matrix grad_;
  SortedLookups::Keys keys_;
  DType wide_;
  std::int64_t row_bytes_, most_sums_;
  ScratchArray<Line> storage_;
  OutputMatrix sums_;
  OffStack<Lists> lists_;
  std::int64_t pending_ = 0;
};

/// Covers the entries of all tables with calls of `visit(table, its columns of grad, begin, end)`,
/// on all threads. Positions count from the table's first entry.
template <class View, class Visit>
void share_entries(std::span<const View> tables, const BagStarts& starts, const TensorView& grad,
                   const Visit& visit) {
  struct Place {
    std::int64_t entry, column, bytes, bytes_per_entry;
  };
  const std::int64_t count = std::ssize(tables);
  ScratchArray<Place> places(count + 1);
  places[0] = {};
  for (std::int64_t t = 0; t < count; ++t) {
    Place& place = places[t];
    place.bytes_per_entry = 2 * matrix_of(tables[t]).row_cost();
    places[t + 1] = {starts.first_entry(t + 1), place.column + tables[t].sizes[1],
                     place.bytes + starts.entries(t) * place.bytes_per_entry, 0};
  }
  const auto table_at = [&](std::int64_t entry) {
    const std::span all = places.span();
    return std::ranges::upper_bound(all, entry, {}, &Place::entry) - all.begin() - 1;
  };
  const auto bytes_before = [&](std::int64_t entry) {
    const Place& place = places[table_at(entry)];
    return place.bytes + (entry - place.entry) * place.bytes_per_entry;
  };
  share_jobs(places[count].entry, bytes_before, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const std::int64_t t = table_at(begin), stop = std::min(end, places[t + 1].entry);
      visit(t, matrix_of(grad).column_range(places[t].column, places[t + 1].column),
            begin - places[t].entry, stop - places[t].entry);
      begin = stop;
    }
  });
}

/// `rule_of(table)` gives a StepRule.
template <class RuleOf>
void step_tables(std::span<const OutputView> tables, SortedLookups& lookups, const TensorView& grad,
                 const RuleOf& rule_of) {
  share_entries(tables, lookups.starts(), grad,
                [&](std::int64_t t, const Matrix& columns, std::int64_t begin, std::int64_t end) {
                  if (columns.columns == 0) return;
                  RowStepper(rule_of(t), columns, lookups.of_table(t)).run(begin, end);
                });
}

void update_tables(const TableBatchedEmbeddingBagUpdate& op) {
  // This has checked every index before anything is written.
  SortedLookups lookups(op.bags, op.weights);
  step_tables(op.weights, lookups, op.grad, [&](std::int64_t t) {
    StepRule rule{matrix_of(op.weights[t]), {}, op.optimizer, op.lr, op.eps};
    if (op.optimizer == Optimizer::Adagrad) rule.state = matrix_of(op.state[t]);
    if (op.optimizer == Optimizer::RowwiseAdagrad) {
      const OutputView& state = op.state[t];
      rule.state = {state.data, state.dtype, state.sizes[0], 1, state.strides[0], 1};
    }
    return rule;
  });
}

void dense_gradients(const TableBatchedEmbeddingBagBackward& op) {
  SortedLookups lookups(op.bags, op.grad_weights);
  std::vector<std::int64_t> bytes_before{0};
  for (const OutputView& out : op.grad_weights)
    bytes_before.push_back(bytes_before.back() + out.numel() * size_of(out.dtype));
  const bool streaming = outgrows_cache(bytes_before.back());
  share_jobs(
      std::ssize(op.grad_weights), [&](std::int64_t t) { return bytes_before[t]; },
      [&](std::int64_t begin, std::int64_t end) {
        for (const OutputView& out : op.grad_weights.subspan(begin, end - begin))
          fill_zeros(list_of(out), 0, out.numel(), streaming);
      });
  hwy::FlushStream();
  step_tables(op.grad_weights, lookups, op.grad,
              [&](std::int64_t t) { return StepRule{matrix_of(op.grad_weights[t])}; });
}

void sample_weight_gradients(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  const BagStarts starts(op.bags, std::ssize(op.weights));
  share_entries(op.weights, starts, op.grad,
                [&](std::int64_t t, const Matrix& grad, std::int64_t begin, std::int64_t end) {
                  const BagList bags{.indices = list_of(op.bags.indices),
                                     .table_rows = op.weights[t].sizes[0],
                                     .count = starts.batch(),
                                     .entries = starts.first_entry(t + 1),
                                     .offsets = List{starts.of_table(t), DType::I64}};
                  const std::int64_t first = starts.first_entry(t);
                  write_dots(matrix_of(op.weights[t]), grad, bags, first + begin, first + end,
                             list_of(op.grad_per_sample_weights));
                });
}

}  // namespace

void run(const TableBatchedEmbeddingBagUpdate& op) { run_checked(op, update_tables); }
void run(const TableBatchedEmbeddingBagBackward& op) { run_checked(op, dense_gradients); }
void run(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  run_checked(op, sample_weight_gradients);
}

}  // namespace assay::cpu
