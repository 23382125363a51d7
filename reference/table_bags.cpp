#include <map>
#include <vector>

#include "assay/reference.hpp"
#include "wide.hpp"

namespace assay::reference {
namespace {

/// One index of a table: its row, times `factor`, goes to its sample's result.
struct Lookup {
  std::int64_t position, sample, row;
  Wide factor;
};

std::vector<Lookup> lookups_of(const TableBags& bags, std::size_t table, std::size_t tables) {
  const std::int64_t batch = bags.count() / tables;
  std::vector<Lookup> lookups;
  for (std::int64_t sample = 0; sample < batch; ++sample) {
    const std::int64_t begin = bags.start(table * batch + sample);
    const std::int64_t end = bags.start(table * batch + sample + 1);
    for (std::int64_t i = begin; i < end; ++i) {
      Wide factor = bags.per_sample_weights ? get(*bags.per_sample_weights, i) : 1;
      if (bags.mode == BagMode::Mean) factor /= end - begin;
      lookups.push_back({i, sample, integer_at(bags.indices, i), factor});
    }
  }
  return lookups;
}

/// Fills `width` columns of `output` from `first_column` on. `element(row, column)` is the table.
template <class Element>
void pool_table(const std::vector<Lookup>& lookups, std::int64_t width, const Element& element,
                const OutputView& output, std::int64_t first_column) {
  for (std::int64_t d = 0; d < width; ++d) {
    std::vector<Sum> sums(output.sizes[0]);
    for (const Lookup& lookup : lookups)
      sums[lookup.sample] += lookup.factor * element(lookup.row, d);
    for (std::int64_t b = 0; b < output.sizes[0]; ++b)
      put(output, b * output.sizes[1] + first_column + d, sums[b].value());
  }
}

/// The gradient of each row that is looked up.
std::map<std::int64_t, std::vector<Sum>> row_gradients(const std::vector<Lookup>& lookups,
                                                       const TensorView& grad,
                                                       std::int64_t first_column,
                                                       std::int64_t width) {
  std::map<std::int64_t, std::vector<Sum>> rows;
  for (const Lookup& lookup : lookups) {
    std::vector<Sum>& sums = rows.try_emplace(lookup.row, width).first->second;
    for (std::int64_t d = 0; d < width; ++d)
      sums[d] += lookup.factor * get(grad, lookup.sample * grad.sizes[1] + first_column + d);
  }
  return rows;
}

void update_row(const TableBatchedEmbeddingBagUpdate& op, std::size_t table, std::int64_t row,
                const std::vector<Sum>& gradient) {
  const std::int64_t width = std::ssize(gradient);
  const auto add_to_state = [&](std::int64_t position, Wide gain) {
    const Wide state = get(op.state[table], position) + gain;
    put(op.state[table], position, state);
    return std::sqrt(state) + op.eps;
  };
  Wide divisor = 1;
  if (op.optimizer == Optimizer::RowwiseAdagrad && width > 0) {
    Sum squares;
    for (const Sum& g : gradient) squares += g.value() * g.value();
    divisor = add_to_state(row, squares.value() / width);
  }
  for (std::int64_t d = 0; d < width; ++d) {
    const std::int64_t position = row * width + d;
    const Wide g = gradient[d].value();
    if (op.optimizer == Optimizer::Adagrad) divisor = add_to_state(position, g * g);
    put(op.weights[table], position, get(op.weights[table], position) - op.lr * g / divisor);
  }
}

}  // namespace

void run(const TableBatchedEmbeddingBag& op) {
  validate(op);
  validate_values(op);
  std::int64_t column = 0;
  for (std::size_t t = 0; t < op.weights.size(); ++t) {
    const std::int64_t width = op.weights[t].sizes[1];
    pool_table(
        lookups_of(op.bags, t, op.weights.size()), width,
        [&](std::int64_t row, std::int64_t d) { return get(op.weights[t], row * width + d); },
        op.output, column);
    column += width;
  }
}

void run(const QuantizedEmbeddingBag& op) {
  validate(op);
  validate_values(op);
  std::int64_t column = 0;
  for (std::size_t t = 0; t < op.weights.size(); ++t) {
    const std::int64_t width = quantized_width(op.weights[t].sizes[1], op.bits);
    const auto element = [&](std::int64_t number, std::int64_t d) {
      const QuantizedRow row(op.weights[t], op.bits, number);
      return Wide{row.scale()} * row.code(d) + row.bias();
    };
    pool_table(lookups_of(op.bags, t, op.weights.size()), width, element, op.output, column);
    column += width;
  }
}

void run(const TableBatchedEmbeddingBagBackward& op) {
  validate(op);
  validate_values(op);
  std::int64_t column = 0;
  for (std::size_t t = 0; t < op.grad_weights.size(); ++t) {
    const OutputView& out = op.grad_weights[t];
    const std::int64_t width = out.sizes[1];
    for (std::int64_t i = 0; i < out.numel(); ++i) put(out, i, 0);
    for (const auto& [row, sums] :
         row_gradients(lookups_of(op.bags, t, op.grad_weights.size()), op.grad, column, width)) {
      for (std::int64_t d = 0; d < width; ++d) put(out, row * width + d, sums[d].value());
    }
    column += width;
  }
}

void run(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  validate(op);
  validate_values(op);
  std::int64_t column = 0;
  for (std::size_t t = 0; t < op.weights.size(); ++t) {
    const std::int64_t width = op.weights[t].sizes[1];
    for (const Lookup& lookup : lookups_of(op.bags, t, op.weights.size())) {
      Sum dot;
      for (std::int64_t d = 0; d < width; ++d) {
        dot += get(op.grad, lookup.sample * op.grad.sizes[1] + column + d) *
               get(op.weights[t], lookup.row * width + d);
      }
      put(op.grad_per_sample_weights, lookup.position, dot.value());
    }
    column += width;
  }
}

void run(const TableBatchedEmbeddingBagUpdate& op) {
  validate(op);
  validate_values(op);
  std::int64_t column = 0;
  for (std::size_t t = 0; t < op.weights.size(); ++t) {
    const std::int64_t width = op.weights[t].sizes[1];
    for (const auto& [row, gradient] :
         row_gradients(lookups_of(op.bags, t, op.weights.size()), op.grad, column, width)) {
      update_row(op, t, row, gradient);
    }
    column += width;
  }
}

}  // namespace assay::reference
