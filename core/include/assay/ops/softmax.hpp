#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "assay/view.hpp"

namespace assay {

/// With m the maximum of a slice of n elements, and S the sum of exp(x - m):
enum class SoftmaxKind : std::uint8_t {
  Plain,  ///< exp(x - m) / S
  Log,    ///< (x - m) - log S
  Cgf,    ///< exp(x - (mean + variance / 2 + log n)), an approximation that does not sum to 1.
};

struct Softmax {
  SoftmaxKind kind = SoftmaxKind::Plain;
  TensorView self;
  std::int64_t dim = -1;

  OutputView out;
};

/// With g for `grad`, y for `output` and x for `self`. Plain: y * (g - sum(g * y)).
/// Log: g - exp(y) * sum(g). Cgf: g * y - sum(g * y) * (1 + x - mean) / n.
struct SoftmaxBackward {
  SoftmaxKind kind = SoftmaxKind::Plain;
  TensorView grad;
  TensorView output;               ///< The forward output.
  std::optional<TensorView> self;  ///< The forward input. Cgf only.
  std::int64_t dim = -1;

  OutputView grad_input;
};

std::array<TensorType, 1> output_types(const Softmax& op);
std::array<TensorType, 1> output_types(const SoftmaxBackward& op);

void validate(const Softmax& op);
void validate(const SoftmaxBackward& op);

}  // namespace assay
