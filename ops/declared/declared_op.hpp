#pragma once

#include <map>

#include "backends/python/definition_session.hpp"
#include "backends/python/reference_kernel.hpp"
#include "ops/declared/sizes.hpp"

namespace assay::ops::declared {

/// No piece is made smaller than this.
inline constexpr std::int64_t kFewestPieceElements = 1 << 15;

/// Each takes 24 bytes in every array that the evaluator holds.
inline constexpr std::int64_t kMostEvaluatedElements = std::int64_t{3} << 25;

/// How the reference's work grows with one dim.
struct Growth {
  bool is_quadratic = false;
  bool is_looped = false;  ///< A Python loop runs over it.
};

/// An op that is defined with a signature and a PyTorch function, or the gradient of one.
class DeclaredOp : public Op, public HasPythonReference {
 public:
  DeclaredOp(const std::string& op_name, Signature signature,
             std::shared_ptr<DefinitionSession> session);

  const Signature& signature() const { return signature_; }
  const std::shared_ptr<DefinitionSession>& session() const { return session_; }
  const std::string& definition_file() const override { return session_->path(); }

  /// For an op of the catalogue: Python code that defines its reference, once torch is imported.
  std::string source;

  // declared_op.cpp
  std::vector<TensorType> output_types(const Call& call) const override;
  std::int64_t dim_value(const Case& test_case, std::string_view dim) const override;
  std::vector<IndexRange> index_ranges(const Case& test_case, std::size_t input) const override;
  std::string mode(const Case& test_case) const override;
  std::vector<std::string> trait_names() const override;
  void add_traits(const Call& call, Traits& traits) const override;
  void keep_comparable(const Call& call,
                       std::vector<std::optional<TensorView>>& results) const override;
  std::string advice_on(std::size_t output, const TensorView& result) const override;
  bool takes_only_shape_of(const Case& test_case, std::string_view input) const override;
  PyTorchCode pytorch_code() const override;

  // values.cpp
  void validate_values(const Call& call) const override;
  std::optional<std::string> why_outside_limits(const Call& call) const override;
  void derive_input(const Call& call, std::size_t input, const OutputView& view) const override;
  std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const override;
  /// A contiguous case with these sizes and plain random values.
  virtual Case plain_case(const Sizes& sizes, DType dtype) const;

  // generator.cpp
  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override;

  // axes.cpp
  std::vector<Axis> axes(const Case& test_case) const override;
  bool may_lie_on(std::size_t output, std::string_view input) const override;
  std::optional<Axis> batch_axis(const Case& test_case) const override;
  std::vector<Edit> simplifications(const Case& test_case) const override;

  // requests.cpp
  void start_oracle(const KernelOptions& options) const override;
  bool start_expecting(const Call& call) const override;

  // oracle.cpp
  Expectation expect(const Call& call, Oracle oracle, const Allowances& allowances) const override;
  std::int64_t flops(const Call& call) const override;

  // probes.cpp
  std::int64_t most_elements_at_once(const Case& test_case) const override;

 protected:
  /// For each variable. It is measured on first use, by recording the reference at two sizes.
  const std::vector<Growth>& growth() const;
  /// Any result passes. `note` says why, and is shown once for each `topic`.
  Expectation unproven(const Call& call, const std::string& topic, std::string note) const;
  /// Lets a built-in op choose the sizes of a tall case, or those from which a huge one grows.
  /// False if it leaves them as they are.
  virtual bool aim_large_case(Draw&, Scale, Sizes&) const { return false; }

 private:
  /// The signature's clauses with those of one `--where`, and the least value of each variable.
  struct Limits {
    Signature signature;
    std::vector<double> least;
  };

  const Limits& limits_for(std::string_view where) const;
  std::optional<Sizes> make_huge(Sizes sizes, DType dtype, const Limits& limits) const;
  /// Nothing unless an input holds indices into a dim that can pass 2^24.
  std::optional<Sizes> make_tall(Draw& draw, const Sizes& small, const Limits& limits) const;
  std::optional<Sizes> draw_sizes(Draw& draw, Scale scale, const Limits& limits) const;
  double cost_of(const Sizes& sizes) const;

  /// The kind of data in one case.
  enum class Mix { Plain, Hard, Extreme };
  static Values draw_input(Draw& draw, const TensorDeclaration& input, const Operand& operand,
                           const Sizes& sizes, Mix mix);

  /// With `is_independent`, it can also locate its positions.
  Axis axis_along(const Case& test_case, int variable, int batch_dim, bool is_independent) const;

  nlohmann::json request_for(const Call& call, nlohmann::json request,
                             const TensorDeclaration* hook) const;
  /// Runs the reference, or with `hook` the function that makes that input.
  DefinitionSession::Answer run_python(const Call& call, nlohmann::json request,
                                       const TensorDeclaration* hook = nullptr) const;
  [[noreturn]] void fail(const Call& call, const TensorDeclaration* hook,
                         const std::string& problem) const;
  /// The trace of the reference, and its results if the op is declared.
  virtual DefinitionSession::Answer record(const Call& call) const;
  void check_against_itself(const Call& call, const Allowances& allowances,
                            Expectation& expectation) const;

  /// Whether the positions along a variable can be computed apart, with these options.
  bool is_independent(const Sizes& sizes, int variable, DType dtype) const;
  bool pieces_agree(Sizes sizes, int variable, DType dtype) const;

  Signature signature_;
  std::vector<TensorDeclaration> results_;  ///< The outputs, and then the overwritten inputs.
  std::shared_ptr<DefinitionSession> session_;

  mutable std::map<std::string, Limits, std::less<>> limits_;
  mutable std::vector<Growth> growth_;
  mutable std::map<std::vector<double>, bool> independence_;
};

}  // namespace assay::ops::declared
