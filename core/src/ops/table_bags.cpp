#include "assay/ops/table_bags.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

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

/// The bytes [begin, end) between which an operand of one or two dims lies.
struct Extent {
  std::uintptr_t begin, end;
  bool has_gaps, is_written;
  Name name;
};

template <class Void>
Extent extent_of(Name name, const BasicView<Void>& view) {
  const std::uintptr_t size = size_of(view.dtype), data = std::bit_cast<std::uintptr_t>(view.data);
  Extent extent{data, data + size, false, !std::is_const_v<Void>, name};
  bool has_unit_stride = view.numel() == 1;
  for (int d = 0; d < view.rank(); ++d) {
    const std::int64_t stride = view.strides[d];
    (stride < 0 ? extent.begin : extent.end) += size * stride * (view.sizes[d] - 1);
    has_unit_stride = has_unit_stride || (view.sizes[d] > 1 && (stride == 1 || stride == -1));
  }
  const std::uintptr_t spanned = extent.end - extent.begin, held = size * view.numel();
  if (extent.is_written && spanned < held) reject(name, " is written, but overlaps itself");
  extent.has_gaps = spanned != held || !has_unit_stride;
  return extent;
}

/// Threads would race for shared memory, and a step could change a gradient that is still to be
/// read. Only a certain overlap is refused, since slices of one buffer's columns may interleave.
void check_no_overlap(const TableBatchedEmbeddingBagUpdate& op) {
  std::vector<Extent> extents;
  extents.reserve(op.weights.size() + op.state.size() + 4);
  const auto add = [&](Name name, const auto& view) {
    if (view.data != nullptr && view.numel() > 0) extents.push_back(extent_of(name, view));
  };
  for (std::int64_t t = 0; t < std::ssize(op.weights); ++t) add({"weights", t}, op.weights[t]);
  for (std::int64_t t = 0; t < std::ssize(op.state); ++t) add({"state", t}, op.state[t]);
  add("grad", op.grad);
  add("indices", op.bags.indices);
  add("offsets", op.bags.offsets);
  if (op.bags.per_sample_weights) add("per_sample_weights", *op.bags.per_sample_weights);
  std::ranges::stable_sort(extents, {}, &Extent::begin);
  for (auto low = extents.begin(); low != extents.end(); ++low) {
    for (auto high = low + 1; high != extents.end() && high->begin < low->end; ++high) {
      const bool is_certain =
          high->begin == low->begin || !low->has_gaps || (!high->has_gaps && high->end >= low->end);
      if (!is_certain || !(low->is_written || high->is_written)) continue;
      const auto [argument, member] = low->name;
      reject(high->name, " shares its memory with {}{}", argument,
             member < 0 ? "" : fmt::format("[{}]", member));
    }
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
  check_no_overlap(op);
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
