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
  double worst_error_share = 0;
  /// Where the finding's worst element lies.
  std::size_t worst_output = 0;
  std::int64_t worst_position = 0;
};

/// Judges kernels' results on one valid call. The oracle runs once, when first needed.
class Judge {
 public:
  /// The inputs of `call` must keep their values while this lives.
  Judge(const Call& call, const Allowances& allowances) : call_(call), allowances_(allowances) {}

  Verdict judge(const Kernel& kernel, const std::vector<TensorView>& results);

  /// The expected values and bounds that apply to `kernel`.
  const Expectation& expectation_for(const Kernel& kernel);

 private:
  const Call& call_;
  Allowances allowances_;
  std::optional<Expectation> from_libtorch_;
  std::optional<Expectation> from_reference_;
  std::optional<Expectation> for_autograd_;
  std::optional<Expectation> with_flushed_inputs_;
};

}  // namespace assay
