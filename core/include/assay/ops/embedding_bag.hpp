#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "assay/elements.hpp"
#include "assay/view.hpp"

// V is the number of rows in the table, D its width, N the number of indices, B that of bags.
namespace assay {

/// The numbers are PyTorch's `mode`.
enum class BagMode : std::uint8_t { Sum = 0, Mean = 1, Max = 2 };

/// Throws InvalidArgument outside 0..2.
BagMode to_bag_mode(std::int64_t mode);

/// Which rows go into which bag.
struct Bags {
  /// [N] with offsets, or [B,L] without. i32 or i64.
  TensorView indices;
  /// Where each bag starts. i32 or i64, whatever `indices` is.
  std::optional<TensorView> offsets;
  /// Offsets has one more entry, which ends the last bag; indices past it are ignored. Without
  /// offsets it has no effect.
  bool include_last_offset = false;
  /// A row that is skipped and not counted. Negative means none.
  std::int64_t padding_idx = -1;

  std::int64_t count() const {
    return offsets ? offsets->sizes[0] - (include_last_offset ? 1 : 0) : indices.sizes[0];
  }

  /// The position at which `bag` starts. `start(count())` ends the last bag.
  std::int64_t start(std::int64_t bag) const {
    if (!offsets) return bag * indices.sizes[1];
    if (bag < offsets->sizes[0]) return integer_at(*offsets, bag);
    return bag == 0 ? 0 : indices.sizes[0];
  }

  /// The wider of the two index dtypes, which the integer outputs have.
  DType index_dtype() const {
    return offsets && offsets->dtype == DType::I64 ? DType::I64 : indices.dtype;
  }
};

struct EmbeddingBag {
  TensorView weight;  ///< [V,D]
  Bags bags;
  BagMode mode = BagMode::Sum;
  std::optional<TensorView> per_sample_weights;  ///< Shaped like indices. Sum mode only.

  OutputView output;       ///< [B,D]
  OutputView offset2bag;   ///< [N]: each position's bag, or -1 if it is in none.
  OutputView bag_size;     ///< [B]: entries that are not padding.
  OutputView max_indices;  ///< [B,D] in max mode: the winning row, -1 if empty. Otherwise [0].
};

/// The dense gradient of the table.
struct EmbeddingBagBackward {
  TensorView grad;  ///< [B,D]
  Bags bags;
  std::int64_t num_weights = 0;  ///< V
  BagMode mode = BagMode::Sum;
  bool scale_grad_by_freq = false;  ///< No effect in max mode, as in ATen.
  std::optional<TensorView> per_sample_weights;
  std::optional<TensorView> max_indices;  ///< The forward output. Read in max mode only.

  OutputView grad_weight;  ///< [V,D], all of it written.
};

/// The gradient of the table as an uncoalesced COO tensor, in sum or mean mode. There is one entry
/// for each position in a bag that is not padding, in input order. The rest of `rows` and `values`
/// is zero, which keeps the shapes independent of the data.
struct EmbeddingBagSparseBackward {
  TensorView grad;  ///< [B,D]
  Bags bags;
  std::int64_t num_weights = 0;
  BagMode mode = BagMode::Sum;
  std::optional<TensorView> per_sample_weights;

  OutputView rows;    ///< [N], i64
  OutputView values;  ///< [N,D]
  OutputView count;   ///< [], i64: the number of entries.
};

/// The gradient of `per_sample_weights`: zero for padding and for positions in no bag.
struct EmbeddingBagPerSampleWeightsBackward {
  TensorView grad;    ///< [B,D]
  TensorView weight;  ///< [V,D]
  Bags bags;

  OutputView grad_per_sample_weights;  ///< Shaped like indices.
};

std::array<TensorType, 4> output_types(const EmbeddingBag& op);
std::array<TensorType, 1> output_types(const EmbeddingBagBackward& op);
std::array<TensorType, 3> output_types(const EmbeddingBagSparseBackward& op);
std::array<TensorType, 1> output_types(const EmbeddingBagPerSampleWeightsBackward& op);

void validate(const EmbeddingBag& op);
void validate(const EmbeddingBagBackward& op);
void validate(const EmbeddingBagSparseBackward& op);
void validate(const EmbeddingBagPerSampleWeightsBackward& op);

void validate_values(const EmbeddingBag& op);
void validate_values(const EmbeddingBagBackward& op);
void validate_values(const EmbeddingBagSparseBackward& op);
void validate_values(const EmbeddingBagPerSampleWeightsBackward& op);

}  // namespace assay
