#include "ops/common/scatter_bounds.hpp"
#include "ops/common/slice_bounds.hpp"
#include "ops/embedding_bag/embedding_bag.hpp"

namespace assay {
namespace {

/// A position that is in a bag and is not padding.
struct Entry {
  std::int64_t position;
  std::int64_t row;
  std::int64_t bag;
  std::int64_t bag_size;
  double weight;
};

std::vector<Entry> entries_of(const Bags& bags, const std::optional<TensorView>& weights) {
  std::vector<Entry> entries;
  for (std::int64_t bag = 0; bag < bags.count(); ++bag) {
    const std::size_t first = entries.size();
    for (std::int64_t i = bags.start(bag), end = bags.start(bag + 1); i < end; ++i) {
      const std::int64_t row = integer_at(bags.indices, i);
      if (row != bags.padding_idx)
        entries.push_back({i, row, bag, 0, weights ? real_at(*weights, i) : 1});
    }
    for (std::size_t i = first; i < entries.size(); ++i)
      entries[i].bag_size = entries.size() - first;
  }
  return entries;
}

double element(const TensorView& matrix, std::int64_t row, std::int64_t column) {
  return load_real(matrix.dtype,
                   matrix.address(row * matrix.strides[0] + column * matrix.strides[1]));
}

/// What an entry multiplies its bag's gradient by.
double gradient_scale(BagMode mode, const Entry& entry) {
  return mode == BagMode::Mean ? 1.0 / entry.bag_size : entry.weight;
}

/// A mean's count, its reciprocal and the product each round; a weight's product rounds once.
int gradient_roundings(BagMode mode, const std::optional<TensorView>& weights) {
  return mode == BagMode::Mean ? 3 : (weights ? 1 : 0);
}

Bounds bound_max_backward(const EmbeddingBagBackward& op, const ErrorModel& model) {
  const std::int64_t width = op.grad.sizes[1];
  // As a table with one column, whose rows are the elements of the gradient.
  std::vector<RowTerm> terms;
  for (std::int64_t i = 0; i < op.grad.numel(); ++i) {
    const std::int64_t row = integer_at(*op.max_indices, i);
    if (row >= 0) terms.push_back({row * width + i % width, i});
  }
  Bounds bounds(op.num_weights * width);
  bound_scatter(
      std::move(terms), 1, bounds,
      [&](std::int64_t i, std::span<TermSum> sums) { sums[0].add(real_at(op.grad, i)); },
      [&](const TermSum& sum) { return sum.bound(model).error; });
  return bounds;
}

}  // namespace

std::vector<Bounds> bounds_of(const EmbeddingBag& op, const Allowances& allowances) {
  const ErrorModel model(op.weight.dtype, allowances);
  const std::int64_t width = op.weight.sizes[1];
  const std::vector<Entry> entries = entries_of(op.bags, op.per_sample_weights);
  std::vector<Bounds> all(4);
  if (op.mode == BagMode::Max) {
    // For an empty bag, max_indices is 0 in CPU ATen and -1 in CUDA ATen.
    all[3].assign(op.output.numel(), {.own_kernels_only = true});
    for (std::size_t i = 0; i < entries.size(); i += entries[i].bag_size) {
      std::fill_n(all[3].begin() + entries[i].bag * width, width, Bound{});
    }
    return all;
  }

  all[0].assign(op.output.numel(), Bound::exact());
  std::vector<TermSum> sums;
  for (std::size_t first = 0; first < entries.size(); first += entries[first].bag_size) {
    const auto bag = std::span(entries).subspan(first, entries[first].bag_size);
    sums.assign(width, {});
    for (const Entry& entry : bag) {
      for (std::int64_t d = 0; d < width; ++d)
        sums[d].add(element(op.weight, entry.row, d), entry.weight);
    }
    for (std::int64_t d = 0; d < width; ++d) {
      all[0][bag[0].bag * width + d] = op.mode == BagMode::Mean
                                           ? sums[d].quotient_bound(model, std::ssize(bag))
                                           : sums[d].bound(model, op.per_sample_weights ? 1 : 0);
    }
  }
  return all;
}

std::vector<Bounds> bounds_of(const EmbeddingBagBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  if (op.mode == BagMode::Max) return first_output(bound_max_backward(op, model));

  const std::vector<Entry> entries = entries_of(op.bags, op.per_sample_weights);
  std::vector<RowTerm> terms(entries.size());
  for (std::int64_t i = 0; i < std::ssize(entries); ++i) terms[i] = {entries[i].row, i};
  const int roundings = gradient_roundings(op.mode, op.per_sample_weights);

  Bounds bounds(op.num_weights * op.grad.sizes[1]);
  bound_scatter(
      std::move(terms), op.grad.sizes[1], bounds,
      [&](std::int64_t i, std::span<TermSum> sums) {
        const double scale = gradient_scale(op.mode, entries[i]);
        // A kernel may divide a tiny weight by the frequency first. g scales that underflow.
        const double lost = op.scale_grad_by_freq && scale != 0
                                ? model.underflow_error(std::abs(scale) / entries.size())
                                : 0;
        for (std::int64_t d = 0; d < std::ssize(sums); ++d) {
          const double g = element(op.grad, entries[i].bag, d);
          sums[d].add(g, scale);
          if (lost > 0) sums[d].allow(lost * std::abs(g));
        }
      },
      [&](const TermSum& sum) {
        return op.scale_grad_by_freq ? sum.quotient_bound(model, sum.terms(), roundings).error
                                     : sum.bound(model, roundings).error;
      });
  return first_output(std::move(bounds));
}

std::vector<Bounds> bounds_of(const EmbeddingBagSparseBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  const int roundings = gradient_roundings(op.mode, op.per_sample_weights);
  std::vector<Bounds> all(2);
  all[1].resize(op.values.numel());
  Bound* next = all[1].data();
  for (const Entry& entry : entries_of(op.bags, op.per_sample_weights)) {
    for (std::int64_t d = 0; d < op.grad.sizes[1]; ++d) {
      TermSum term;
      term.add(element(op.grad, entry.bag, d), gradient_scale(op.mode, entry));
      next++->error = term.bound(model, roundings).error;
    }
  }
  return all;
}

std::vector<Bounds> bounds_of(const EmbeddingBagPerSampleWeightsBackward& op,
                              const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  Bounds bounds(op.bags.indices.numel());
  for (const Entry& entry : entries_of(op.bags, std::nullopt)) {
    TermSum dot;
    for (std::int64_t d = 0; d < op.grad.sizes[1]; ++d) {
      dot.add(element(op.grad, entry.bag, d), element(op.weight, entry.row, d));
    }
    bounds[entry.position].error = dot.bound(model, 1).error;
  }
  return first_output(std::move(bounds));
}

}  // namespace assay
