#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/dtype.hpp"
#include "assay/view.hpp"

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

enum class Proof : std::uint8_t { Proved, Sampled, Unproven };

/// Where the elements of one output must lie. The arrays are dense and row-major.
struct Enclosure {
  Dims sizes;
  /// From before the last cast to the output's float dtype, so a result y is right if
  /// round(low) <= y <= round(high). Integers and bools have whole ends. NaN ends require NaN.
  std::span<const double> value, low, high;
  /// An Unproven element has the ends -inf and inf if it may be anything, NaN included. Other ends
  /// still hold, but are too far apart to show that a kernel is right.
  std::span<const Proof> proof;
  /// Set only for indices out of argmax, top-k, sort and the like: whether `index` is a right
  /// answer at `position`, given ties and overlapping intervals.
  std::function<bool(std::int64_t position, std::int64_t index)> admits_index;
  /// Set with `admits_index`: the group within which indices must not repeat, or -1.
  std::function<std::int64_t(std::int64_t position)> distinct_group;
  std::shared_ptr<void> owner;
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
