#include <map>
#include <vector>

#include "assay/reference.hpp"
#include "scatter.hpp"
#include "wide.hpp"

namespace assay::reference {
namespace {

struct Entry {
  std::int64_t position;
  std::int64_t row;
};

/// A bag's entries, without padding.
std::vector<Entry> entries_of(const Bags& bags, std::int64_t bag) {
  std::vector<Entry> entries;
  for (std::int64_t position = bags.start(bag); position < bags.start(bag + 1); ++position) {
    const std::int64_t row = integer_at(bags.indices, position);
    if (row != bags.padding_idx) entries.push_back({position, row});
  }
  return entries;
}

/// What an entry's row is multiplied by, in sum or mean mode.
template <class Op>
Wide scale_of(const Op& op, const Entry& entry, std::size_t bag_size) {
  if (op.mode == BagMode::Mean) return Wide{1} / bag_size;
  return op.per_sample_weights ? get(*op.per_sample_weights, entry.position) : 1;
}

/// The first row wins unless a later one is strictly greater, so a later NaN never wins.
std::int64_t winning_row(const TensorView& column, const std::vector<Entry>& entries) {
  std::int64_t best = -1;
  for (const Entry& entry : entries) {
    if (best < 0 || get(column, entry.row) > get(column, best)) best = entry.row;
  }
  return best;
}

void add_winners(const TensorView& grad, const TensorView& max_indices, RowSums& sums) {
  for (std::int64_t i = 0; i < grad.numel(); ++i) {
    const std::int64_t row = integer_at(max_indices, i);
    if (row >= 0) sums[row][i % grad.sizes[1]] += get(grad, i);
  }
}

void add_entries(const EmbeddingBagBackward& op, RowSums& sums) {
  std::map<std::int64_t, std::int64_t> frequency;
  for (std::int64_t bag = 0; bag < op.bags.count(); ++bag) {
    for (const Entry& entry : entries_of(op.bags, bag)) ++frequency[entry.row];
  }
  for (std::int64_t bag = 0; bag < op.bags.count(); ++bag) {
    const TensorView grad = row_at(op.grad, bag);
    const std::vector<Entry> entries = entries_of(op.bags, bag);
    for (const Entry& entry : entries) {
      Wide scale = scale_of(op, entry, entries.size());
      if (op.scale_grad_by_freq) scale /= frequency[entry.row];
      std::vector<Sum>& row = sums[entry.row];
      for (std::int64_t d = 0; d < grad.sizes[0]; ++d) row[d] += scale * get(grad, d);
    }
  }
}

}  // namespace

void run(const EmbeddingBag& op) {
  validate(op);
  validate_values(op);
  const std::int64_t width = op.weight.sizes[1];
  for (std::int64_t i = 0; i < op.offset2bag.sizes[0]; ++i) set_integer(op.offset2bag, i, -1);

  for (std::int64_t bag = 0; bag < op.bags.count(); ++bag) {
    for (std::int64_t i = op.bags.start(bag); i < op.bags.start(bag + 1); ++i) {
      set_integer(op.offset2bag, i, bag);
    }
    const std::vector<Entry> entries = entries_of(op.bags, bag);
    set_integer(op.bag_size, bag, std::ssize(entries));

    for (std::int64_t d = 0; d < width; ++d) {
      const TensorView column = slice_at(op.weight, DimMask{1}, d);
      if (op.mode == BagMode::Max) {
        const std::int64_t row = winning_row(column, entries);
        put(op.output, bag * width + d, row < 0 ? 0 : get(column, row));
        set_integer(op.max_indices, bag * width + d, row);
      } else {
        Sum sum;
        for (const Entry& entry : entries) {
          sum += scale_of(op, entry, entries.size()) * get(column, entry.row);
        }
        put(op.output, bag * width + d, sum.value());
      }
    }
  }
}

void run(const EmbeddingBagBackward& op) {
  validate(op);
  validate_values(op);
  RowSums sums(op.grad.sizes[1]);
  if (op.mode == BagMode::Max) {
    add_winners(op.grad, op.max_indices.value(), sums);
  } else {
    add_entries(op, sums);
  }
  sums.write(op.grad_weight, op.num_weights);
}

void run(const EmbeddingBagSparseBackward& op) {
  validate(op);
  validate_values(op);
  const std::int64_t width = op.grad.sizes[1];
  for (std::int64_t i = 0; i < op.rows.numel(); ++i) set_integer(op.rows, i, 0);
  for (std::int64_t i = 0; i < op.values.numel(); ++i) put(op.values, i, 0);

  std::int64_t count = 0;
  for (std::int64_t bag = 0; bag < op.bags.count(); ++bag) {
    const std::vector<Entry> entries = entries_of(op.bags, bag);
    for (const Entry& entry : entries) {
      const Wide scale = scale_of(op, entry, entries.size());
      set_integer(op.rows, count, entry.row);
      for (std::int64_t d = 0; d < width; ++d) {
        put(op.values, count * width + d, scale * get(op.grad, bag * width + d));
      }
      ++count;
    }
  }
  set_integer(op.count, 0, count);
}

void run(const EmbeddingBagPerSampleWeightsBackward& op) {
  validate(op);
  validate_values(op);
  const OutputView& out = op.grad_per_sample_weights;
  for (std::int64_t i = 0; i < out.numel(); ++i) put(out, i, 0);

  for (std::int64_t bag = 0; bag < op.bags.count(); ++bag) {
    const TensorView grad = row_at(op.grad, bag);
    for (const Entry& entry : entries_of(op.bags, bag)) {
      const TensorView row = row_at(op.weight, entry.row);
      Sum dot;
      for (std::int64_t d = 0; d < row.sizes[0]; ++d) dot += get(grad, d) * get(row, d);
      put(out, entry.position, dot.value());
    }
  }
}

}  // namespace assay::reference
