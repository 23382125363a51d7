#include "harness/kernel/support.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

bool admits_dtype(const Support& support, const Case& test_case, std::size_t input) {
  const Operand& operand = test_case.inputs[input];
  if (test_case.op->parameter(operand.name)->has_fixed_dtype) return true;
  const std::vector<DType>& dtypes =
      holds_indices(test_case, input) ? support.index_dtypes : support.dtypes;
  return dtypes.empty() || std::ranges::count(dtypes, operand.dtype) > 0;
}

bool needs_contiguous(const Support& support, const Case& test_case, std::size_t operand) {
  return operand < test_case.inputs.size() || is_working_copy(test_case, operand)
             ? support.needs_contiguous_inputs
             : support.needs_contiguous_outputs;
}

struct NamedClaim {
  std::string_view name;
  bool Claims::* flag;
};

constexpr std::array kNamedClaims{NamedClaim{"in-place", &Claims::in_place},
                                  NamedClaim{"negative-strides", &Claims::negative_strides},
                                  NamedClaim{"concurrent-calls", &Claims::concurrent_calls}};

Claims claims_needed_for(const Case& test_case) {
  Claims needed{.concurrent_calls = test_case.calls != Calls::Single};
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    needed.in_place = needed.in_place || !test_case.operand(i).lies_on.empty();
    needed.negative_strides = needed.negative_strides || test_case.operand(i).reversed != 0;
  }
  return needed;
}

}  // namespace

void add_claim(std::string_view name, Claims& claims) {
  const auto* const found = std::ranges::find(kNamedClaims, name, &NamedClaim::name);
  if (found == kNamedClaims.end())
    throw UsageError(unknown_name_message("claim", name, names_of(Claims{true, true, true})));
  claims.*found->flag = true;
}

std::vector<std::string> names_of(const Claims& claims) {
  std::vector<std::string> names;
  for (const NamedClaim& each : kNamedClaims) {
    if (claims.*each.flag) names.emplace_back(each.name);
  }
  return names;
}

std::optional<std::string> why_unsupported(const Support& support, const Case& test_case) {
  const Claims needed = claims_needed_for(test_case);
  for (const NamedClaim& each : kNamedClaims) {
    if (needed.*each.flag && !(support.claims.*each.flag))
      return fmt::format("the case needs --supports {}", each.name);
  }
  if (support == Support{.claims = support.claims}) return std::nullopt;
  const Op& op = *test_case.op;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    if (i < test_case.inputs.size() && !admits_dtype(support, test_case, i)) {
      return fmt::format("it does not take {} as {}", operand.name, name_of(operand.dtype));
    }
    if (needs_contiguous(support, test_case, i) &&
        operand.signed_strides() != contiguous_strides(operand.sizes)) {
      return fmt::format("it needs {} to be contiguous", operand.name);
    }
    if (operand.byte_offset % support.alignment != 0) {
      return fmt::format("it needs {} aligned to {} bytes", operand.name, support.alignment);
    }
  }
  for (const std::string& name : support.lacks) {
    const Parameter& parameter = *op.parameter(name);
    const bool used = parameter.is_tensor()
                          ? test_case.find(name) != nullptr
                          : test_case.option_value(name) != parameter.default_value;
    if (used) return fmt::format("it does not take {}", name);
  }
  for (const std::string& name : support.requires_present) {
    if (test_case.find(name) == nullptr) return fmt::format("it needs {}", name);
  }
  return std::nullopt;
}

void fit_layouts(const Support& support, Case& test_case) {
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    Operand& operand = test_case.operand(i);
    if (needs_contiguous(support, test_case, i))
      operand.strides = contiguous_strides(operand.sizes);
    operand.byte_offset -= operand.byte_offset % support.alignment;
  }
}

}  // namespace assay
