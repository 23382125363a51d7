#include "harness/kernel/support.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"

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

}  // namespace

std::optional<std::string> why_unsupported(const Support& support, const Case& test_case) {
  if (support == Support{}) return std::nullopt;
  const Op& op = *test_case.op;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    if (i < test_case.inputs.size() && !admits_dtype(support, test_case, i)) {
      return fmt::format("it does not take {} as {}", operand.name, name_of(operand.dtype));
    }
    if (needs_contiguous(support, test_case, i) &&
        operand.strides != contiguous_strides(operand.sizes)) {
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
