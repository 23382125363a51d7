#include "assay/ops/table_bags.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "checks.hpp"

namespace assay {
namespace {

using namespace checks;

/// Gives the number of samples. `dtype` is that of the result.
std::int64_t check_table_bags(const TableBags& bags, std::int64_t tables, DType dtype) {
  check_index("indices", bags.indices);
  check_rank("indices", bags.indices, 1);
  check_index("offsets", bags.offsets);
  check_rank("offsets", bags.offsets, 1);
  if (bags.count() < 0 || bags.count() % tables != 0) {
    reject("offsets", " has {} entries, but must have {} for each sample, and one more",
           bags.offsets.sizes[0], tables);
  }
  to_table_mode(static_cast<std::int64_t>(bags.mode));
  if (bags.per_sample_weights) {
    if (bags.mode != BagMode::Sum)
      reject("per_sample_weights", " needs mode 0 (sum), but mode is 1");
    check_type("per_sample_weights", *bags.per_sample_weights, {dtype, bags.indices.sizes});
  }
  return bags.count() / tables;
}

void add_width(Name name, std::int64_t width, std::int64_t& total) {
  if (__builtin_add_overflow(total, width, &total)) reject(name, " is too wide to address");
}

void check_table_count(Name name, std::size_t tables) {
  if (tables == 0) reject(name, " is empty, but there must be a table");
}

/// Gives the type of the pooled result.
template <class View>
TensorType check_float_tables(std::span<const View> weights, const TableBags& bags) {
  check_table_count("weights", weights.size());
  const DType dtype = weights[0].dtype;
  std::int64_t width = 0;
  for (std::int64_t t = 0; t < std::ssize(weights); ++t) {
    const TensorView& table = weights[t];
    check_float({"weights", t}, table);
    check_rank({"weights", t}, table, 2);
    if (table.dtype != dtype) {
      reject({"weights", t}, " has dtype {}, but must be {} like the first table",
             name_of(table.dtype), name_of(dtype));
    }
    add_width("weights", table.sizes[1], width);
  }
  return {dtype, {check_table_bags(bags, std::ssize(weights), dtype), width}};
}

/// Two threads would update a table that is listed twice, each with a part of its gradient.
void check_listed_once(const TableBatchedEmbeddingBagUpdate& op) {
  std::vector<std::pair<void*, std::int64_t>> starts;
  const std::int64_t tables = std::ssize(op.weights);
  for (std::int64_t i = 0; i < tables + std::ssize(op.state); ++i) {
    const OutputView& view = i < tables ? op.weights[i] : op.state[i - tables];
    if (view.data != nullptr && view.numel() > 0) starts.emplace_back(view.data, i);
  }
  std::ranges::sort(starts);
  const auto name = [&](std::int64_t i) {
    return i < tables ? Name("weights", i) : Name("state", i - tables);
  };
  for (std::size_t i = 1; i < starts.size(); ++i) {
    if (starts[i - 1].first != starts[i].first) continue;
    const Name first = name(starts[i - 1].second);
    reject(name(starts[i].second), " shares its memory with {}[{}]", first.argument, first.member);
  }
}

template <class RowsOf>
void check_table_values(const TableBags& bags, std::int64_t tables, const RowsOf& rows_of) {
  const std::int64_t count = bags.indices.sizes[0];
  check_offset_values(bags.offsets, count);
  if (const std::int64_t last = bags.start(bags.count()); last != count)
    reject("offsets", "[{}] = {}, but must be the number of indices, {}", bags.count(), last,
           count);
  const std::int64_t batch = bags.count() / tables;
  for (std::int64_t t = 0; t < tables; ++t) {
    check_row_numbers("indices", bags.indices, bags.start(t * batch), bags.start((t + 1) * batch),
                      rows_of(t));
  }
}

template <class Op>
void check_values_for_weights(const Op& op) {
  check_table_values(op.bags, std::ssize(op.weights),
                     [&](std::int64_t t) { return op.weights[t].sizes[0]; });
}

}  // namespace

BagMode to_table_mode(std::int64_t mode) {
  if (mode != 0 && mode != 1) reject("mode", " = {} is not 0 (sum) or 1 (mean)", mode);
  return static_cast<BagMode>(mode);
}

Optimizer to_optimizer(std::string_view name) {
  const auto* const found = std::ranges::find(kOptimizerNames, name);
  if (found == kOptimizerNames.end())
    reject("optimizer", " = '{}' is not sgd, adagrad or rowwise_adagrad", name);
  return static_cast<Optimizer>(found - kOptimizerNames.begin());
}

QuantizedRow::QuantizedRow(const TensorView& table, std::int64_t bits, std::int64_t row)
    : bytes_(static_cast<const std::uint8_t*>(table.address(row * table.strides[0]))),
      size_(table.sizes[1]),
      stride_(table.strides[1]),
      bits_(bits) {}

int QuantizedRow::code(std::int64_t column) const {
  return bytes_[column * bits_ / 8 * stride_] >> (column * bits_ % 8) & ((1 << bits_) - 1);
}

double QuantizedRow::trailing_number(int number) const {
  const std::int64_t size = size_of(quantized_scale_dtype(bits_));
  const std::int64_t first = quantized_code_bytes(size_, bits_) + number * size;
  std::uint32_t word = 0;
  for (std::int64_t i = 0; i < size; ++i)
    word |= std::uint32_t{bytes_[(first + i) * stride_]} << 8 * i;
  return bits_ == 8 ? std::bit_cast<float>(word) : from_f16_bits(static_cast<std::uint16_t>(word));
}

std::array<TensorType, 1> output_types(const TableBatchedEmbeddingBag& op) {
  return {check_float_tables(op.weights, op.bags)};
}

std::vector<TensorType> output_types(const TableBatchedEmbeddingBagBackward& op) {
  check_float("grad", op.grad);
  check_table_count("table_rows", op.table_rows.size());
  if (op.table_widths.size() != op.table_rows.size()) {
    reject("table_widths", " has {} entries, but table_rows has {}", op.table_widths.size(),
           op.table_rows.size());
  }
  std::vector<TensorType> types;
  std::int64_t width = 0;
  for (std::int64_t t = 0; t < std::ssize(op.table_rows); ++t) {
    check_sizes({"table_widths", t}, {op.table_widths[t]});
    types.push_back({op.grad.dtype, {op.table_rows[t], op.table_widths[t]}});
    check_sizes({"table_rows", t}, types.back().sizes);
    add_width("table_widths", op.table_widths[t], width);
  }
  const std::int64_t batch = check_table_bags(op.bags, std::ssize(types), op.grad.dtype);
  check_type("grad", op.grad, {op.grad.dtype, {batch, width}});
  return types;
}

std::array<TensorType, 1> output_types(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  check_type("grad", op.grad, check_float_tables(op.weights, op.bags));
  return {{{op.grad.dtype, op.bags.indices.sizes}}};
}

std::array<TensorType, 1> output_types(const QuantizedEmbeddingBag& op) {
  if (op.bits != 8 && op.bits != 4 && op.bits != 2)
    reject("bits", " = {} is not 8, 4 or 2", op.bits);
  check_table_count("weights", op.weights.size());
  std::int64_t width = 0;
  for (std::int64_t t = 0; t < std::ssize(op.weights); ++t) {
    const TensorView& table = op.weights[t];
    check_type({"weights", t}, table, {DType::U8, table.sizes});
    check_rank({"weights", t}, table, 2);
    if (quantized_code_bytes(table.sizes[1], op.bits) < 0) {
      reject({"weights", t}, " has rows of {} bytes, but a scale and a bias take {}",
             table.sizes[1], -quantized_code_bytes(0, op.bits));
    }
    add_width("weights", quantized_width(table.sizes[1], op.bits), width);
  }
  return {{{DType::F32, {check_table_bags(op.bags, std::ssize(op.weights), DType::F32), width}}}};
}

std::array<TensorType, 0> output_types(const TableBatchedEmbeddingBagUpdate& op) {
  check_type("grad", op.grad, check_float_tables(op.weights, op.bags));
  if (!std::isfinite(op.lr)) reject("lr", " = {}, but must be finite", op.lr);
  if (!std::isfinite(op.eps) || op.eps < 0)
    reject("eps", " = {}, but must be finite and not negative", op.eps);
  const std::size_t states = op.optimizer == Optimizer::Sgd ? 0 : op.weights.size();
  if (op.state.size() != states) {
    reject("state", " has {} tensors, but {} needs {}", op.state.size(),
           kOptimizerNames.at(static_cast<std::size_t>(op.optimizer)), states);
  }
  for (std::int64_t t = 0; t < std::ssize(op.weights); ++t) {
    const OutputView& table = op.weights[t];
    check_output({"weights", t}, table, table.type());
    if (states == 0) continue;
    check_output(
        {"state", t}, op.state[t],
        {DType::F32, op.optimizer == Optimizer::Adagrad ? table.sizes : Dims{table.sizes[0]}});
  }
  check_listed_once(op);
  return {};
}

void validate(const TableBatchedEmbeddingBag& op) {
  check_output("output", op.output, output_types(op)[0]);
}

void validate(const TableBatchedEmbeddingBagBackward& op) {
  const std::vector<TensorType> types = output_types(op);
  if (op.grad_weights.size() != types.size()) {
    reject("grad_weights", " has {} entries, but there are {} tables", op.grad_weights.size(),
           types.size());
  }
  for (std::int64_t t = 0; t < std::ssize(types); ++t)
    check_output({"grad_weights", t}, op.grad_weights[t], types[t]);
}

void validate(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  check_output("grad_per_sample_weights", op.grad_per_sample_weights, output_types(op)[0]);
}

void validate(const QuantizedEmbeddingBag& op) {
  check_output("output", op.output, output_types(op)[0]);
}

void validate(const TableBatchedEmbeddingBagUpdate& op) { output_types(op); }

void validate_values(const TableBatchedEmbeddingBag& op) { check_values_for_weights(op); }

void validate_values(const TableBatchedEmbeddingBagBackward& op) {
  check_table_values(op.bags, std::ssize(op.table_rows),
                     [&](std::int64_t t) { return op.table_rows[t]; });
}

void validate_values(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  check_values_for_weights(op);
}

void validate_values(const QuantizedEmbeddingBag& op) { check_values_for_weights(op); }

void validate_values(const TableBatchedEmbeddingBagUpdate& op) { check_values_for_weights(op); }

}  // namespace assay
