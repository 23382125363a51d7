#pragma once

#include <optional>
#include <vector>

#include "harness/limits/solver.hpp"
#include "ops/declared/signature.hpp"

namespace assay::ops::declared {

/// A value for each variable of a signature.
struct Sizes {
  std::vector<Range> values;
  std::vector<Dims> batches;  ///< For each variable. Only a *name has any dims here.

  std::int64_t operator[](int variable) const {
    return static_cast<std::int64_t>(values[variable].low);
  }
  void set_batch(int variable, const Dims& dims);

  /// Throws InvalidArgument unless it is a whole number that a size can be.
  std::int64_t evaluate(const Expression& size) const;
  Dims shape_of(const TensorDeclaration& tensor) const;
  bool meet(const Signature& signature) const;
};

/// Every variable with all the values that it could have before any clause is applied.
Sizes open_sizes(const Signature& signature);

/// Reads the variables from a case's inputs and options. Throws InvalidArgument if the shapes do
/// not fit the signature.
Sizes sizes_of(const Signature& signature, const Case& test_case);

/// The sizes nearest to `wanted` that meet the clauses. Its options and optional tensors stay as
/// they are. The variables in `first` have priority, in that order.
std::optional<Sizes> nearest_sizes(const Signature& signature, const Sizes& wanted,
                                   std::span<const int> first = {});

/// Small sizes that meet the signature's clauses, with the first options that allow any.
std::optional<Sizes> smallest_sizes(const Signature& signature, std::span<const int> first = {});

/// Sets the case's options, and adds the inputs that are present, with no values yet.
void add_arguments(const Signature& signature, const Sizes& sizes, DType dtype, Case& test_case);

}  // namespace assay::ops::declared
