#pragma once

#include "harness/op/problem.hpp"
#include "ops/declared/declared_op.hpp"

namespace assay::ops::declared {

/// A KernelBench problem, or its gradient. Its optional tensors are its weights: one that is absent
/// keeps the values that the model's constructor gives it.
class ProblemOp : public DeclaredOp, public Problem {
 public:
  /// `plan` is the Plan of python/assay/formats/kernelbench/problem.py.
  ProblemOp(const std::string& op_name, Signature signature,
            std::shared_ptr<DefinitionSession> session, nlohmann::json plan);

  bool has_own_sizes(const Case& test_case) const override;
  std::optional<Case> at_own_sizes(const Case& test_case) const override;
  std::int64_t hidden_bytes(const Case& test_case) const override;

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override;
  Case plain_case(const Sizes& sizes, DType dtype) const override;
  std::int64_t most_elements_at_once(const Case& test_case) const override;
  Expectation expect(const Call& call, Oracle oracle, const Allowances& allowances) const override;
  std::int64_t flops(const Call& call) const override;

 private:
  Sizes with_own_dims(Sizes sizes) const;
  /// About the multiplications of one call, if each dim and each window adds a factor.
  double work_of(const Sizes& sizes) const;
  Sizes draw_problem_sizes(Draw& draw, const CaseRequest& request, const Sizes& drawn) const;
  /// The inputs keep their patterns of values.
  Case resized(const Case& test_case, const Sizes& sizes) const;
  void use_own_values(Case& test_case, double seed) const;
  /// The elements of the weights that the case leaves out.
  std::int64_t absent_elements(const Case& test_case) const;

  nlohmann::json plan_;
  std::map<int, double> own_dims_;  ///< By variable.
};

}  // namespace assay::ops::declared
