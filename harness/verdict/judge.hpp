#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/bounds/allowances.hpp"
#include "harness/case/call.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/verdict/expectation.hpp"
#include "reports/model/finding.hpp"

namespace assay {

struct Verdict {
  std::optional<Finding> finding;  ///< Nothing means that it passed.
  std::int64_t elements = 0;
  std::int64_t unproven_elements = 0;
  std::int64_t sampled_elements = 0;  ///< Their bound is statistical.
  double worst_error_share = 0;
  /// Where the finding's worst element lies.
  std::size_t worst_output = 0;
  std::int64_t worst_position = 0;
  /// It had wrong values, which `--special-values warn` turns into a warning.
  bool has_warning = false;
  Notes notes;
  /// Over the elements that passed: the sum of their bounds, and of their true values' sizes.
  double total_bound = 0;
  double total_size = 0;
};

/// Whether a value is NaN, infinite, or not zero and outside 2^-40 to 2^40 in size. On such values,
/// right kernels that group a product differently disagree.
bool has_special_value(const TensorView& input);

/// Judges kernels' results on one valid call. The oracle runs once, when first needed.
class Judge {
 public:
  /// The inputs of `call` must keep their values while this lives.
  Judge(const Call& call, const Allowances& allowances) : call_(call), allowances_(allowances) {}

  Verdict judge(const Kernel& kernel, const std::vector<TensorView>& results);

  /// Adds to a failed verdict's message the `--allow` under which the results pass, if there is
  /// one. That runs the oracle several more times.
  void name_allowance(const Kernel& kernel, const std::vector<TensorView>& results,
                      Verdict& verdict) const;

  /// The expected values and bounds that apply to `kernel`.
  const Expectation& expectation_for(const Kernel& kernel);

 private:
  Verdict compare_outputs(const Kernel& kernel, const std::vector<TensorView>& results);

  const Call& call_;
  Allowances allowances_;
  std::optional<Expectation> from_libtorch_;
  std::optional<Expectation> from_reference_;
  std::optional<Expectation> for_autograd_;
  std::optional<Expectation> for_own_kernels_;
  std::optional<Expectation> with_flushed_inputs_;
};

}  // namespace assay
