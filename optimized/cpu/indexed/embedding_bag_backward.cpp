#include <algorithm>
#include <array>
#include <utility>

#include "assay/ops/embedding_bag.hpp"
#include "base/off_stack.hpp"
#include "base/storage.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/copy_rows.hpp"
#include "indexed/jobs.hpp"
#include "indexed/lists.hpp"
#include "indexed/pool.hpp"
#include "indexed/scatter.hpp"

namespace assay::cpu {
namespace {

constexpr std::int64_t kTermBytes = sizeof(Term);

/// Calls `visit(first bag, first position, block)` for the entries at positions [begin, end), in
/// order. A block may start and end in the middle of a bag.
template <class Visit>
void for_each_entry_block(const BagList& bags, std::int64_t begin, std::int64_t end, DType dtype,
                          const Visit& visit) {
  const OffStack<BagBlock> block;
  std::array<std::int64_t, kBlockBags + 1> positions;
  while (begin < end) {
    const std::int64_t stop = std::min(begin + kBlockEntries, end);
    const std::int64_t first = bags.bag_at(begin);
    const std::int64_t count = std::min(bags.bag_at(stop - 1) + 1 - first, kBlockBags);
    bags.read_starts(first, first + count, positions.data());
    positions[0] = begin;
    positions[count] = std::min(positions[count], stop);
    block->load(bags, std::span(positions).first(count + 1), dtype);
    visit(first, begin, *block);
    begin = positions[count];
  }
}

/// Writes a term for each entry of bags [begin, end) that is not padding, and returns their end.
Term* append_terms(const BagList& bags, std::int64_t begin, std::int64_t end, DType dtype,
                   bool mean, Term* const terms) {
  Term* next = terms;
  const auto append = [&](std::int64_t first, std::int64_t, const BagBlock& block) {
    Term* const to = next;
    for (std::int64_t bag = 0; bag < block.bags; ++bag) {
      for (std::int64_t i = block.starts[bag], last = block.starts[bag + 1]; i < last; ++i) {
        to[i] = {block.rows[i], first + bag, 1};
      }
    }
    for (std::int64_t i = 0; block.has_scales && i < block.entries(); ++i) {
      to[i].scale = dtype == DType::F64 ? block.f64_scales[i] : block.f32_scales[i];
    }
    next += block.entries();
  };
  for_each_entry_block(bags, bags.start(begin), bags.start(end), dtype, append);
  for (Term* first = terms; mean && first < next;) {
    Term* const last =
        std::find_if(first, next, [&](const Term& term) { return term.source != first->source; });
    const double scale = 1 / static_cast<double>(last - first);
    for (; first < last; ++first) first->scale = scale;
  }
  return next;
}

/// Lists, in input order, which bag's gradient goes to which row and at what scale.
std::span<Term> list_terms(const BagList& bags, DType dtype, BagMode mode, Term* terms) {
  const bool mean = mode == BagMode::Mean;
  // With padding, where a bag's terms start is known only once those before it are listed.
  if (bags.padding_idx >= 0) return {terms, append_terms(bags, 0, bags.count, dtype, mean, terms)};
  share_jobs(
      bags.count, [&](std::int64_t bag) { return (bags.start(bag) + bag) * kTermBytes; },
      [&](std::int64_t begin, std::int64_t end) {
        append_terms(bags, begin, end, dtype, mean, terms + bags.start(begin));
      });
  return {terms, terms + bags.entries};
}

/// A term for each of the gradient's elements [begin, end). An empty bag adds zero to row 0.
template <class Wide>
void list_winners(const EmbeddingBagBackward& op, std::int64_t begin, std::int64_t end,
                  ElementTerm* terms) {
  const std::int64_t columns = op.grad.sizes[1];
  std::array<std::int64_t, kBlockEntries> rows;
  std::array<Wide, kBlockEntries> values;
  std::int64_t column = begin % columns;
  for (std::int64_t first = begin; first < end; first += kBlockEntries) {
    const std::int64_t last = std::min(first + kBlockEntries, end);
    read_integers(list_of(*op.max_indices), first, last, op.num_weights, rows.data(), -1);
    read_reals(list_of(op.grad), first, last, values.data());
    for (std::int64_t i = 0; i < last - first; ++i) {
      terms[first + i] =
          rows[i] < 0 ? ElementTerm{} : ElementTerm{rows[i] * columns + column, values[i]};
      column = column + 1 == columns ? 0 : column + 1;
    }
  }
}

void scatter_to_winners(const EmbeddingBagBackward& op) {
  const std::int64_t count = op.grad.numel();
  ScratchArray<ElementTerm> terms(2 * count);
  const auto list = op.grad.dtype == DType::F64 ? list_winners<double> : list_winners<float>;
  parallel_for(count, threads_for(count * kTermBytes),
               [&](std::int64_t begin, std::int64_t end) { list(op, begin, end, terms.data()); });
  if (op.num_weights == 0) return;
  scatter_elements(terms.span().first(count), terms.data() + count, matrix_of(op.grad_weight),
                   is_worth_streaming(op.grad_weight));
}

void dense_gradient(const EmbeddingBagBackward& op) {
  if (op.mode == BagMode::Max) return scatter_to_winners(op);
  const BagList bags = list_bags(op.bags, op.num_weights, op.per_sample_weights);
  const OutputMatrix out = matrix_of(op.grad_weight);
  ScratchArray<Term> terms(2 * bags.entries);
  // Dividing by a row's frequency is taking the mean of its terms.
  scatter_rows(matrix_of(op.grad), list_terms(bags, out.dtype, op.mode, terms.data()),
               terms.data() + bags.entries, op.mode == BagMode::Mean || op.per_sample_weights, out,
               {.mean = op.scale_grad_by_freq,
                .streaming = is_worth_streaming(op.grad_weight),
                .prefetch_output = true});
}

/// The entries at positions [begin, end) that are not padding.
std::int64_t count_entries(const BagList& bags, std::int64_t begin, std::int64_t end) {
  std::int64_t count = end - begin;
  for (std::int64_t i = begin; bags.padding_idx >= 0 && i < end; ++i) {
    count -= bags.indices.integer(i) == bags.padding_idx ? 1 : 0;
  }
  return count;
}

/// For the positions [begin, end). Each row of `values` is a bag of one scaled row of `grad`.
void write_sparse_entries(const EmbeddingBagSparseBackward& op, const BagList& bags,
                          std::int64_t begin, std::int64_t end) {
  const bool mean = op.mode == BagMode::Mean;
  const OutputList rows = list_of(op.rows);
  const OutputMatrix values = matrix_of(op.values);
  std::array<std::int64_t, kBlockEntries> sources;
  std::array<double, kBlockEntries> shares;
  std::array<float, kBlockEntries> f32_shares;
  Pooling singles{
      .table = matrix_of(op.grad),
      .bags = {.indices = {sources.data(), DType::I64}, .table_rows = bags.count},
      .sum = {.streaming = is_worth_streaming(op.values), .prefetch_output = true, .start = -0.0F}};
  std::int64_t next = count_entries(bags, 0, begin);
  // A bag that spans many blocks is counted once.
  std::int64_t counted_bag = -1;
  double share = 0;
  const auto write = [&](std::int64_t first, std::int64_t, const BagBlock& block) {
    const std::int64_t count = block.entries();
    if (count == 0) return;
    auto* const to = static_cast<std::int64_t*>(rows.at(next));
    for (std::int64_t i = 0; i < count; ++i) to[i * rows.stride] = block.rows[i];
    write_run_numbers({sources.data(), DType::I64}, block.bounds(), first);
    for (std::int64_t i = 0; mean && i < count; ++i) {
      if (const std::int64_t bag = sources[i]; std::exchange(counted_bag, bag) != bag) {
        share = 1 / static_cast<double>(count_entries(bags, bags.start(bag), bags.start(bag + 1)));
      }
      shares[i] = share;
    }
    if (mean && values.dtype == DType::F64) {
      singles.bags.scales = List{shares.data(), DType::F64};
    } else if (mean) {
      std::copy_n(shares.begin(), count, f32_shares.begin());
      singles.bags.scales = List{f32_shares.data(), DType::F32};
    }
    if (block.has_scales) singles.bags.scales = List{&block.f64_scales, wide_dtype(values.dtype)};
    singles.bags.count = singles.bags.entries = count;
    singles.out = values.row_range(next, next + count);
    const void* const scales = singles.bags.scales ? singles.bags.scales->data : nullptr;
    if (singles.sum.streaming ||
        !copy_cached_rows(singles.table, sources.data(), scales, singles.out)) {
      pool(singles);
    }
    next += count;
  };
  for_each_entry_block(bags, begin, end, values.dtype, write);
}

void sparse_gradient(const EmbeddingBagSparseBackward& op) {
  const BagList bags = list_bags(op.bags, op.num_weights, op.per_sample_weights);
  const OutputMatrix values = matrix_of(op.values);
  parallel_for(
      bags.entries, threads_for(bags.entries * values.row_cost()),
      [&](std::int64_t begin, std::int64_t end) { write_sparse_entries(op, bags, begin, end); });
  const std::int64_t count = count_entries(bags, 0, bags.entries);
  fill_zeros(list_of(op.rows), count, values.rows);
  fill_zeros(list_of(values), count * values.columns, values.rows * values.columns);
  store_integer(DType::I64, op.count.data, count);
}

void sample_weights_gradient(const EmbeddingBagPerSampleWeightsBackward& op) {
  const Matrix table = matrix_of(op.weight);
  const Matrix grad = matrix_of(op.grad);
  const OutputList out = list_of(op.grad_per_sample_weights);
  const BagList bags = list_bags(op.bags, table.rows);
  // No dot product depends on another, so threads share out positions, across bags.
  parallel_for(bags.entries, threads_for(bags.entries * table.row_cost()),
               [&](std::int64_t begin, std::int64_t end) {
                 write_dots(table, grad, bags, begin, end, out);
               });
  fill_zeros(out, bags.entries, op.bags.indices.numel());
}

}  // namespace

void write_dots(const Matrix& table, const Matrix& grad, BagList bags, std::int64_t begin,
                std::int64_t end, const OutputList& out) {
  // Padding stays in the blocks, so that each entry keeps its position.
  const std::int64_t padding_idx = std::exchange(bags.padding_idx, -1);

  const auto write = [&](std::int64_t bag, std::int64_t position, const BagBlock& block) {
    std::array<double, kBlockEntries> dots;
    if (table.columns > 0) {
      dot_bags(table, block, grad.row_range(bag, bag + block.bags), dots.data());
    }
    visit_float(out.dtype, [&]<class T>(T) {
      const OutputList to = out;
      for (std::int64_t i = 0, count = block.entries(); i < count; ++i) {
        const bool is_zero = table.columns == 0 || block.rows[i] == padding_idx;
        static_cast<T*>(to.data)[to.offset(position + i)] =
            narrow<T>(static_cast<Real<T>>(is_zero ? 0 : dots[i]));
      }
    });
  };
  for_each_entry_block(bags, begin, end, table.dtype, write);
}

void run(const EmbeddingBagBackward& op) { run_checked(op, dense_gradient); }
void run(const EmbeddingBagSparseBackward& op) { run_checked(op, sparse_gradient); }
void run(const EmbeddingBagPerSampleWeightsBackward& op) {
  run_checked(op, sample_weights_gradient);
}

}  // namespace assay::cpu
