#include "ops/declared/workloads.hpp"

#include <algorithm>
#include <cmath>

#include "harness/case/case_text.hpp"
#include "harness/case/safetensors.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/op/problem.hpp"
#include "system/suggestions.hpp"

namespace assay::ops::declared {
namespace {

/// In a row from a JSON definition: more words for its name, and the [path, key] of stored inputs.
constexpr const char* kDetail = "(detail)";
constexpr const char* kFiles = "(files)";

/// All dims near one power of two, so that no tensor is much above a million elements.
Sizes moderate_sizes(const Signature& signature) {
  Sizes smallest = smallest_sizes(signature).value();
  const auto count = std::ranges::count_if(signature.variables, &Variable::is_size);
  const int bits = count <= 2 ? 20 : 27;
  for (std::int64_t extent = std::int64_t{1} << (bits / std::max<std::int64_t>(count, 1));
       extent > 1; extent /= 2) {
    Sizes wanted = smallest;
    for (int v = 0; v < std::ssize(signature.variables); ++v) {
      if (signature.variables[v].kind == Variable::Kind::Dim)
        wanted.values[v] = Range::of(static_cast<double>(extent));
      if (signature.variables[v].kind == Variable::Kind::Batch) wanted.set_batch(v, {extent});
    }
    const std::optional<Sizes> found = nearest_sizes(signature, wanted);
    const auto is_moderate = [&](const TensorDeclaration& tensor) {
      double elements = 1;
      for (const Expression& size : tensor.sizes) elements *= size.evaluate(found->values).low;
      return elements <= 0x1p21;
    };
    if (found && std::ranges::all_of(signature.inputs, is_moderate) &&
        std::ranges::all_of(signature.outputs, is_moderate))
      return *found;
  }
  return smallest;
}

std::int64_t extent_of(const nlohmann::json& value, const std::string& name) {
  if (value.is_number_unsigned() && value <= std::int64_t{1} << 40) return value;
  throw UsageError(
      fmt::format("{} cannot be {}. Give a whole number from 0 to 2**40.", name, value.dump()));
}

Range option_of(const nlohmann::json& value, const Variable& variable) {
  const OptionValue& like = variable.values.front();
  if (value.is_boolean() && std::holds_alternative<bool>(like)) return range_of(value.get<bool>());
  if ((value.is_number() && std::holds_alternative<double>(like)) ||
      (value.is_number_integer() && std::holds_alternative<std::int64_t>(like))) {
    return Range::of(value);
  }
  if (value.is_string() &&
      std::ranges::count(variable.values, OptionValue(value.get<std::string>())) > 0) {
    return range_of(value.get<std::string>());
  }
  throw UsageError(fmt::format("{} cannot be {}. Give a value such as {}.", variable.name,
                               value.dump(), python_text(like)));
}

Sizes sizes_of_entry(const DeclaredOp& op, const nlohmann::json& entry) {
  const Signature& signature = op.signature();
  std::vector<std::string> names{"dtype"};
  Sizes sizes = open_sizes(signature);
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    const Variable& variable = signature.variables[v];
    if (variable.kind != Variable::Kind::BatchRank) names.push_back(variable.name);
  }
  for (const auto& [key, value] : entry.items()) {
    if (std::ranges::count(names, key) == 0 && key != kDetail && key != kFiles)
      throw UsageError(unknown_name_message("dim or option", key, names));
  }
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    const Variable& variable = signature.variables[v];
    const bool is_given = entry.contains(variable.name);
    const nlohmann::json value = is_given ? entry[variable.name] : nlohmann::json();
    if (variable.is_size() && !is_given)
      throw UsageError(fmt::format("it must also give {}.", variable.name));
    if (variable.kind == Variable::Kind::Dim) {
      sizes.values[v] = Range::of(static_cast<double>(extent_of(value, variable.name)));
    } else if (variable.kind == Variable::Kind::Batch) {
      Dims dims;
      for (const nlohmann::json& each : value) dims.push_back(extent_of(each, variable.name));
      sizes.set_batch(v, dims);
    } else if (variable.kind == Variable::Kind::Presence) {
      sizes.values[v] = Range::of(!is_given || value == true ? 1 : 0);
    } else if (variable.kind == Variable::Kind::Option) {
      sizes.values[v] =
          is_given
              ? option_of(value, variable)
              : range_of(
                    op.parameter(variable.name)->default_value.value_or(variable.values.front()));
    }
  }
  if (!sizes.meet(signature))
    throw UsageError("it does not meet the op's `where`, or has a size below 1.");
  return sizes;
}

bool use_files(const nlohmann::json& files, bool has_own_dtype, Case& test_case) {
  for (Operand& input : test_case.inputs) {
    const auto stored = files.find(input.name);
    if (stored == files.end()) continue;
    if (!has_own_dtype && !test_case.op->parameter(input.name)->has_fixed_dtype) return false;
    const StoredTensor file{stored->at(0), stored->at(1), stored->at(0)};
    check_safetensor(file.path, file.key, {input.dtype, input.sizes});
    input.values = {.file = file};
  }
  return true;
}

void add_rows(const DeclaredOp& op, const Sizes& sizes, const std::vector<DType>& dtypes,
              WorkloadGroup& group, const nlohmann::json& entry = nlohmann::json::object()) {
  for (const DType dtype : dtypes) {
    Case test_case = op.plain_case(sizes, dtype);
    // A stored input has one dtype, so it gives no row in another.
    if (!use_files(entry.value(kFiles, nlohmann::json::object()), dtype == dtypes.front(),
                   test_case))
      continue;
    std::vector<std::string> extents, details;
    for (int v = 0; v < std::ssize(op.signature().variables); ++v) {
      const Variable& variable = op.signature().variables[v];
      if (variable.is_size()) {
        extents.push_back(
            variable.name + "=" +
            shape_text(variable.kind == Variable::Kind::Batch ? sizes.batches[v] : Dims{sizes[v]}));
      } else if (variable.kind == Variable::Kind::Presence && sizes[v] == 0) {
        if (as_problem(op) == nullptr) details.push_back("no " + variable.name);
      } else if (variable.kind == Variable::Kind::Option &&
                 test_case.option_value(variable.name) !=
                     op.parameter(variable.name)->default_value) {
        details.push_back(variable.name + "=" +
                          format_option(test_case.option_value(variable.name)));
      }
    }
    if (entry.contains(kDetail)) details.push_back(entry[kDetail]);
    group.rows.push_back({extents.empty() ? "fixed" : fmt::to_string(fmt::join(extents, " ")),
                          fmt::to_string(fmt::join(details, " ")), to_string(test_case), true});
  }
}

}  // namespace

WorkloadGroup workloads_of(const DeclaredOp& op, const nlohmann::json& entries) {
  WorkloadGroup group{op.name};
  // For an op with one dtype of its own, the others have rows that only --dtype selects.
  std::vector<DType> dtypes = op.dtypes;
  if (dtypes.size() == 1)
    dtypes.insert(dtypes.end(), op.dtypes_on_request.begin(), op.dtypes_on_request.end());
  if (entries.empty()) add_rows(op, moderate_sizes(op.signature()), dtypes, group);
  for (const nlohmann::json& entry : entries) {
    try {
      const bool has_dtype = entry.contains("dtype") && entry["dtype"].is_string() &&
                             op.signature().find_variable("dtype") < 0;
      const std::string dtype = has_dtype ? entry["dtype"] : "";
      add_rows(op, sizes_of_entry(op, entry),
               has_dtype ? std::vector{find_dtype(translate_dtype(dtype).value_or(dtype))} : dtypes,
               group, entry);
    } catch (const std::exception& error) {
      throw UsageError(
          fmt::format("`bench` of {}, the row {}: {}", op.name, entry.dump(), error.what()));
    }
  }
  return group;
}

}  // namespace assay::ops::declared
