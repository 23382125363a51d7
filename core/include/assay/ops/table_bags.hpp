#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "assay/ops/embedding_bag.hpp"

// Bags over T tables at once, for a batch of B samples. Each table has its own rows and width, and
// W is the sum of the widths. There is at least one table, and all have one dtype.
namespace assay {

/// Throws InvalidArgument unless `mode` is 0 (sum) or 1 (mean).
BagMode to_table_mode(std::int64_t mode);

/// Bag t B + b is that of sample b in table t.
struct TableBags {
  TensorView indices;  ///< [N], i32 or i64. Each is a row of its own bag's table.
  TensorView offsets;  ///< [T B + 1], i32 or i64. They run from 0 to N.
  BagMode mode = BagMode::Sum;
  std::optional<TensorView> per_sample_weights;  ///< [N], of the result's dtype. Sum mode only.

  std::int64_t count() const { return offsets.sizes[0] - 1; }
  /// The position at which `bag` starts. `start(count())` ends the last bag.
  std::int64_t start(std::int64_t bag) const { return integer_at(offsets, bag); }
};

struct TableBatchedEmbeddingBag {
  std::span<const TensorView> weights;  ///< [rows, width] each
  TableBags bags;

  OutputView output;  ///< [B,W]
};

/// The dense gradients of the tables.
struct TableBatchedEmbeddingBagBackward {
  TensorView grad;  ///< [B,W]
  TableBags bags;
  std::span<const std::int64_t> table_rows;
  std::span<const std::int64_t> table_widths;

  std::span<const OutputView> grad_weights;  ///< All of each is written.
};

struct TableBatchedEmbeddingBagPerSampleWeightsBackward {
  TensorView grad;  ///< [B,W]
  std::span<const TensorView> weights;
  TableBags bags;  ///< Its mode and weights play no part.

  OutputView grad_per_sample_weights;  ///< [N]
};

/// A row is codes, low bits first, then a scale and a bias, and stands for code * scale + bias.
/// Those two are f32 with 8 bits, and f16 with 4 or 2.
struct QuantizedEmbeddingBag {
  std::span<const TensorView> weights;  ///< u8 [rows, bytes] each
  std::int64_t bits = 8;
  TableBags bags;

  OutputView output;  ///< f32 [B,W]
};

/// The dtype of a quantised row's scale and bias.
constexpr DType quantized_scale_dtype(std::int64_t bits) {
  return bits == 8 ? DType::F32 : DType::F16;
}

/// How many of a quantised row's bytes are codes.
constexpr std::int64_t quantized_code_bytes(std::int64_t row_bytes, std::int64_t bits) {
  return row_bytes - 2 * size_of(quantized_scale_dtype(bits));
}

constexpr std::int64_t quantized_width(std::int64_t row_bytes, std::int64_t bits) {
  return quantized_code_bytes(row_bytes, bits) * (8 / bits);
}

/// Simple, slow access to one row of a quantised table.
class QuantizedRow {
 public:
  QuantizedRow(const TensorView& table, std::int64_t bits, std::int64_t row);

  int code(std::int64_t column) const;
  double scale() const { return trailing_number(0); }
  double bias() const { return trailing_number(1); }

 private:
  double trailing_number(int number) const;

  const std::uint8_t* bytes_;
  std::int64_t size_, stride_, bits_;
};

enum class Optimizer : std::uint8_t { Sgd, Adagrad, RowwiseAdagrad };

inline constexpr std::array<std::string_view, 3> kOptimizerNames{"sgd", "adagrad",
                                                                 "rowwise_adagrad"};

/// Throws InvalidArgument unless `name` is one of kOptimizerNames.
Optimizer to_optimizer(std::string_view name);

/// The backward pass and a step of the optimiser in one. It reads and writes the rows that are
/// looked up, and no others. On bad input it writes nothing.
struct TableBatchedEmbeddingBagUpdate {
  std::span<const OutputView> weights;
  /// None for Sgd. Otherwise an f32 tensor for each table: [rows, width], or [rows] if row-wise.
  std::span<const OutputView> state;
  TensorView grad;  ///< [B,W]
  TableBags bags;
  double lr = 0;
  Optimizer optimizer = Optimizer::Sgd;
  double eps = 1e-8;
};

std::array<TensorType, 1> output_types(const TableBatchedEmbeddingBag& op);
std::vector<TensorType> output_types(const TableBatchedEmbeddingBagBackward& op);
std::array<TensorType, 1> output_types(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op);
std::array<TensorType, 1> output_types(const QuantizedEmbeddingBag& op);
/// The update has no outputs, so this checks all of it.
std::array<TensorType, 0> output_types(const TableBatchedEmbeddingBagUpdate& op);

void validate(const TableBatchedEmbeddingBag& op);
void validate(const TableBatchedEmbeddingBagBackward& op);
void validate(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op);
void validate(const QuantizedEmbeddingBag& op);
void validate(const TableBatchedEmbeddingBagUpdate& op);

void validate_values(const TableBatchedEmbeddingBag& op);
void validate_values(const TableBatchedEmbeddingBagBackward& op);
void validate_values(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op);
void validate_values(const QuantizedEmbeddingBag& op);
void validate_values(const TableBatchedEmbeddingBagUpdate& op);

}  // namespace assay
