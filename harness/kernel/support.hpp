#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/case/case.hpp"

namespace assay {

/// Cases that few kernels are written for. A kernel gets them only if it claims to take them.
struct Claims {
  bool in_place = false;
  bool negative_strides = false;
  bool concurrent_calls = false;
  bool every_dtype = false;  ///< Those of Schema::dtypes_on_request too. It has no public name.

  friend bool operator==(const Claims&, const Claims&) = default;
};

/// Sets the claim that `--supports` and plug-ins call `name`. Throws UsageError.
void add_claim(std::string_view name, Claims& claims);

std::vector<std::string> names_of(const Claims& claims);

/// The cases of one op that a kernel accepts. It is tested only on these. The default is all cases
/// that need no claim.
struct Support {
  std::vector<DType> dtypes;        ///< Of data operands. Empty means all.
  std::vector<DType> index_dtypes;  ///< Of indices and offsets. Empty means both.
  bool needs_contiguous_inputs = false;
  bool needs_contiguous_outputs = false;
  int alignment = 1;               ///< Of every operand's first element, in bytes.
  std::vector<std::string> lacks;  ///< Arguments that must be absent or have their default.
  std::vector<std::string> requires_present;  ///< Optional tensors that must be given.
  Claims claims;

  friend bool operator==(const Support&, const Support&) = default;
};

/// Why a kernel with this support cannot take the case, or nothing if it can.
std::optional<std::string> why_unsupported(const Support& support, const Case& test_case);

/// Changes the case's layouts as little as `support` needs.
void fit_layouts(const Support& support, Case& test_case);

}  // namespace assay
