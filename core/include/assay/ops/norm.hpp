#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "assay/view.hpp"

namespace assay {

/// Means are over the last dim.
enum class NormKind : std::uint8_t {
  Rms,    ///< x / sqrt(mean(x²) + eps) * weight
  Layer,  ///< The same of x - mean(x), plus bias.
};

constexpr double default_eps(NormKind kind) { return kind == NormKind::Rms ? 1e-6 : 1e-5; }

/// `weight` and `bias` are 1-D, as long as a row of `self`, and of its dtype.
struct Norm {
  NormKind kind = NormKind::Layer;
  TensorView self;
  std::optional<TensorView> weight;
  std::optional<TensorView> bias;  ///< Layer only.
  double eps = default_eps(kind);

  OutputView out;
};

/// It computes each row's mean and variance again, so the forward pass saves only its inputs.
struct NormBackward {
  NormKind kind = NormKind::Layer;
  TensorView self;
  std::optional<TensorView> weight;
  std::optional<TensorView> bias;  ///< Layer only. Its values are not read.
  double eps = default_eps(kind);
  TensorView grad_out;

  OutputView grad_self;
  // The gradient of an absent tensor has the shape [0], and its view is ignored.
  OutputView grad_weight;
  OutputView grad_bias;
};

std::array<TensorType, 1> output_types(const Norm& op);
std::array<TensorType, 3> output_types(const NormBackward& op);

void validate(const Norm& op);
void validate(const NormBackward& op);

}  // namespace assay
