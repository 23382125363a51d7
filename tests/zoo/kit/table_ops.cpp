#include <algorithm>

#include "kit/steps.hpp"

namespace assay::zoo {
namespace {

struct TableEntry {
  Index position, sample, row, bag_size;
  double weight;
};

/// One table's entries in order, and its place in the pooled result.
struct TableShare {
  std::vector<TableEntry> entries;
  Index column, width;
};

template <class WidthOf>
std::vector<TableShare> shares_of(const TableSteps& steps, const TableBags& bags, Index tables,
                                  const WidthOf& width_of) {
  std::vector<TableShare> shares;
  const Index batch = bags.count() / tables;
  for (Index t = 0, before = 0; t < tables; before += width_of(t++)) {
    shares.push_back({{}, steps.first_column(before, t, width_of(t)), width_of(t)});
    for (Index sample = 0; sample < batch; ++sample) {
      const Index bag = steps.bag_of(t, tables, sample, batch);
      const Index begin = bags.start(bag), end = bags.start(bag + 1);
      for (Index i = begin; i < end; ++i) {
        shares.back().entries.push_back(
            {i, sample, integer_at(bags.indices, i), end - begin,
             bags.per_sample_weights ? real_at(*bags.per_sample_weights, i) : 1});
      }
    }
  }
  return shares;
}

template <class View>
std::vector<TableShare> shares_of(const TableSteps& steps, const TableBags& bags,
                                  std::span<const View> tables) {
  return shares_of(steps, bags, std::ssize(tables), [&](Index t) { return tables[t].sizes[1]; });
}

template <class Void>
Void* address_in(const BasicView<Void>& matrix, Index row, Index column) {
  return matrix.address(row * matrix.strides[0] + column * matrix.strides[1]);
}

template <class T, class Void>
T value_in(const BasicView<Void>& matrix, Index row, Index column) {
  return static_cast<T>(load_real(matrix.dtype, address_in(matrix, row, column)));
}

/// `add(table, entry, column, terms)` appends an entry's terms.
template <class T, class Add>
void pool_shares(const Steps<T>& s, const std::vector<TableShare>& shares, BagMode mode,
                 const OutputView& output, const Add& add) {
  std::vector<T> terms;
  for (Index t = 0; t < std::ssize(shares); ++t) {
    const TableShare& share = shares[t];
    for (Index d = 0; d < share.width; ++d) {
      auto next = share.entries.begin();
      for (Index sample = 0; sample < output.sizes[0]; ++sample) {
        terms.clear();
        Index size = 0;
        for (; next != share.entries.end() && next->sample == sample; ++next, ++size)
          add(t, *next, d, terms);
        T sum = s.sum(s, terms) + 0;
        if (mode == BagMode::Mean && size > 0) sum = s.divide(s, sum, size);
        store_real(output.dtype, address_in(output, sample, share.column + d), sum);
      }
    }
  }
}

/// Calls `visit(row, gradient)` for each row that is looked up.
template <class T, class Visit>
void for_each_gradient(const Steps<T>& s, TableShare share, const TensorView& grad, BagMode mode,
                       bool merges_repeats, const Visit& visit) {
  std::ranges::stable_sort(share.entries, {}, &TableEntry::row);
  std::vector<T> terms, gradient(share.width);
  for (auto first = share.entries.begin(), last = first; first != share.entries.end();
       first = last) {
    for (++last; merges_repeats && last != share.entries.end() && last->row == first->row;) ++last;
    for (Index d = 0; d < share.width; ++d) {
      terms.clear();
      for (auto entry = first; entry != last; ++entry) {
        const T g = value_in<T>(grad, entry->sample, share.column + d);
        terms.push_back(mode == BagMode::Mean ? s.divide(s, g, entry->bag_size)
                                              : g * T(entry->weight));
      }
      gradient[d] = s.sum(s, terms);
    }
    visit(first->row, gradient);
  }
}

template <class T>
void step_row(const Steps<T>& s, const TableSteps& steps, const TableBatchedEmbeddingBagUpdate& op,
              Index t, Index row, const std::vector<T>& gradient) {
  const OutputView& table = op.weights[t];
  if (steps.checks_as_it_goes && (row < 0 || row >= table.sizes[0]))
    throw InvalidArgument("indices", " has a bad row");
  const auto add_to_state = [&](Index position, T gain) {
    const double old = real_at(op.state[t], position);
    set_real(op.state[t], position, T(old) + gain);
    return T(steps.divisor(old, real_at(op.state[t], position), op.eps));
  };
  const Index width = std::ssize(gradient);
  T divisor = 1;
  if (op.optimizer == Optimizer::RowwiseAdagrad && width > 0) {
    const T squares = s.dot(s, gradient, gradient);
    divisor = add_to_state(row, steps.averages_squares ? s.divide(s, squares, width) : squares);
  }
  for (Index d = 0; d < width; ++d) {
    const T g = gradient[d], lr = T(op.lr);
    if (op.optimizer == Optimizer::Adagrad) divisor = add_to_state(row * width + d, g * g);
    const T step = steps.divides_rate ? lr / divisor * g : lr * g / divisor;
    store_real(table.dtype, address_in(table, row, d), value_in<T>(table, row, d) - step);
  }
}

}  // namespace

void run(const KernelDefinition& definition, const TableBatchedEmbeddingBag& op) {
  definition.with_steps(op.output.dtype, [&]<class T>(const Steps<T>& s) {
    pool_shares(s, shares_of(definition.tables, op.bags, op.weights), op.bags.mode, op.output,
                [&](Index t, const TableEntry& entry, Index d, std::vector<T>& terms) {
                  terms.push_back(T(entry.weight) * value_in<T>(op.weights[t], entry.row, d));
                });
  });
}

void run(const KernelDefinition& definition, const QuantizedEmbeddingBag& op) {
  const TableSteps& steps = definition.tables;
  const auto width_of = [&](Index t) { return quantized_width(op.weights[t].sizes[1], op.bits); };
  Steps<float> s = definition.single;
  s.dtype = DType::F32;
  pool_shares(s, shares_of(steps, op.bags, std::ssize(op.weights), width_of), op.bags.mode,
              op.output, [&](Index t, const TableEntry& entry, Index d, std::vector<float>& terms) {
                const QuantizedRow row(op.weights[t], op.bits, entry.row);
                const auto scale = float(row.scale()), bias = float(row.bias());
                const auto weight = float(entry.weight), code = float(steps.code(row, op.bits, d));
                if (steps.decodes_first) return terms.push_back((scale * code + bias) * weight);
                terms.push_back(weight * scale * code);
                terms.push_back(steps.weighs_bias ? weight * bias : bias);
              });
}

void run(const KernelDefinition& definition, const TableBatchedEmbeddingBagBackward& op) {
  const std::vector<TableShare> shares = shares_of(definition.tables, op.bags, op.grad_weights);
  definition.with_steps(op.grad.dtype, [&]<class T>(const Steps<T>& s) {
    for (Index t = 0; t < std::ssize(shares); ++t) {
      const OutputView& out = op.grad_weights[t];
      s.write(std::vector<T>(out.numel()), out);
      for_each_gradient(s, shares[t], op.grad, op.bags.mode, definition.tables.merges_repeats,
                        [&](Index row, const std::vector<T>& gradient) {
                          for (Index d = 0; d < std::ssize(gradient); ++d)
                            store_real(out.dtype, address_in(out, row, d), gradient[d]);
                        });
    }
  });
}

void run(const KernelDefinition& definition,
         const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  const std::vector<TableShare> shares = shares_of(definition.tables, op.bags, op.weights);
  definition.with_steps(op.grad.dtype, [&]<class T>(const Steps<T>& s) {
    for (Index t = 0; t < std::ssize(shares); ++t) {
      std::vector<T> grad(shares[t].width), row(shares[t].width);
      for (const TableEntry& entry : shares[t].entries) {
        for (Index d = 0; d < shares[t].width; ++d) {
          grad[d] = value_in<T>(op.grad, entry.sample, shares[t].column + d);
          row[d] = value_in<T>(op.weights[t], entry.row, d);
        }
        set_real(op.grad_per_sample_weights, entry.position, s.dot(s, grad, row));
      }
    }
  });
}

void run(const KernelDefinition& definition, const TableBatchedEmbeddingBagUpdate& op) {
  const TableSteps& steps = definition.tables;
  const std::vector<TableShare> shares = shares_of(steps, op.bags, op.weights);
  definition.with_steps(op.grad.dtype, [&]<class T>(const Steps<T>& s) {
    for (Index t = 0; t < std::ssize(shares); ++t) {
      for_each_gradient(
          s, shares[t], op.grad, op.bags.mode, steps.merges_repeats,
          [&](Index row, const std::vector<T>& g) { step_row(s, steps, op, t, row, g); });
    }
  });
}

}  // namespace assay::zoo
