#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/dtype.hpp"
#include "assay/view.hpp"
#include "harness/bounds/enclosure.hpp"

// docs/intervals.md derives every rule in this folder. A rule changes only with its derivation.
namespace assay::intervals {

struct Settings {
  DType case_dtype = DType::F32;
  bool ftz = false;
  bool tf32 = false;
  bool fast_math = false;
  bool rounded_operands = false;
  bool logsumexp = false;
  bool may_sample = true;
};

struct Evaluation {
  std::vector<Enclosure> outputs;
  std::vector<std::string> ops_without_rule;
  /// If not empty, says which value the reference read that its interval leaves open. Every
  /// element is then Unproven.
  std::string open_branch;
  bool has_16_bit_arithmetic = false;
};

/// Evaluates a trace from python/assay/recorder. Each input may be strided, and is read as the
/// dtype that the trace gives it. Throws std::runtime_error if the trace or the inputs are unfit.
Evaluation evaluate(std::string_view trace, std::span<const TensorView> inputs,
                    const Settings& settings);

/// 2mnk for products and convolutions, and 1 per element for other arithmetic.
std::int64_t count_flops(std::string_view trace);

}  // namespace assay::intervals
