#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>

#include "cli/flags.hpp"
#include "cli/registry.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/op.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

/// Returns `name` after checking that some op has an optional argument of that name.
std::string optional_argument(const std::string& name, bool tensors_only) {
  std::set<std::string> choices;
  for (const Op* op : registry().ops.all()) {
    for (const Parameter& parameter : op->parameters) {
      if (parameter.kind == ParameterKind::OptionalTensor ||
          (parameter.default_value && !tensors_only)) {
        choices.emplace(parameter.name);
      }
    }
  }
  if (choices.contains(name)) return name;
  throw UsageError(unknown_name_message(tensors_only ? "optional tensor" : "optional argument",
                                        name, {choices.begin(), choices.end()}));
}

DType index_dtype(const std::string& name) {
  if (is_index(find_dtype(name))) return find_dtype(name);
  throw UsageError(fmt::format("--index-dtype cannot be '{}'. Give i32 or i64.", name));
}

bool is_numpy(const std::string& name) {
  if (name == "torch" || name == "numpy") return name == "numpy";
  throw UsageError(unknown_name_message("kind of --arrays", name, {"torch", "numpy"}));
}

/// Only the user's PyTorch knows the other names, so Python checks them.
std::string device_named(const std::string& name) {
  if (name.empty()) throw UsageError("--device needs the name of a torch device, such as cuda.");
  return name == "cpu" || name == "cpu:0" ? "" : name;
}

void check_arrays_suit_device(const KernelOptions& options) {
  if (options.numpy && !options.device.empty())
    throw UsageError("--device needs --arrays torch, since NumPy's arrays are always on the CPU.");
}

void add_bound_name(const std::string& pair, KernelOptions& options) {
  const std::size_t equals = pair.find('=');
  const std::string own = CLI::detail::trim_copy(pair.substr(0, equals));
  const std::string name = CLI::detail::trim_copy(pair.substr(equals + 1));
  if (equals == std::string::npos || own.empty() || name.empty()) {
    throw UsageError(fmt::format(
        "--bind cannot be '{}'. Give the function's name for an argument and then the op's, as in "
        "--bind hidden_states=self.",
        pair));
  }
  options.bound_names[own] = name;
}

void add_narrowing_flags(CLI::App& command, Support& support) {
  add_list_flag(command, "--index-dtype", "i32|i64", "Only this dtype for indices and offsets",
                [&](const std::string& name) { support.index_dtypes.push_back(index_dtype(name)); })
      ->delimiter(',');
  command.add_flag_callback(
      "--contiguous",
      [&] { support.needs_contiguous_inputs = support.needs_contiguous_outputs = true; },
      "Only row-major operands");
  command.add_option("--alignment", support.alignment, "Only operands aligned to this many bytes")
      ->type_name("N")
      ->check(CLI::IsMember({1, 2, 4, 8, 16, 32, 64}).description(""));
  add_list_flag(
      command, "--lacks", "ARGUMENT", "Leave this argument absent or at its default; repeatable",
      [&](const std::string& name) { support.lacks.push_back(optional_argument(name, false)); })
      ->delimiter(',');
  add_list_flag(command, "--supports", "WHAT",
                "Also in-place, negative-strides or concurrent-calls; repeatable",
                [&](const std::string& name) { add_claim(name, support.claims); })
      ->delimiter(',');
  add_list_flag(command, "--required", "TENSOR", "Always give this optional tensor; repeatable",
                [&](const std::string& name) {
                  support.requires_present.push_back(optional_argument(name, true));
                })
      ->delimiter(',');
}

}  // namespace

void add_definition_flags(CLI::App& command, KernelOptions& options) {
  const auto use_python = [&options](const std::string& python) {
    options.python = python;
    catalogue().set_options(options);
  };
  command
      .add_option_function<std::string>(
          "--python", use_python,
          "The interpreter for definitions and Python kernels, or its virtual environment. "
          "By default python3")
      ->type_name("PATH")
      ->callback_priority(CLI::CallbackPriority::First);
  const auto define = [&options, &command](const std::vector<std::string>& files) {
    // Python imports what autograd needs once, and not in each process that it forks.
    const CLI::Option* const grad = command.get_option_no_throw("--grad");
    options.grad = grad != nullptr && !grad->empty();
    options.definitions = files;
    define_ops(options);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--define", define, "A Python file with @assay.op functions; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->callback_priority(CLI::CallbackPriority::First);
}

void add_kernel_flags(CLI::App& command, KernelOptions& options) {
  const std::string usual_group = command.option_defaults()->get_group();
  command.option_defaults()->group("For torch: and python: kernels");
  command
      .add_option_function<std::string>(
          "--arrays",
          [&options](const std::string& name) {
            options.numpy = is_numpy(name);
            check_arrays_suit_device(options);
          },
          "What a Python function gets. By default torch")
      ->type_name("torch|numpy");
  command
      .add_option_function<std::string>(
          "--device",
          [&options](const std::string& name) {
            options.device = device_named(name);
            check_arrays_suit_device(options);
          },
          "The torch device on which it gets its operands, such as cuda. By default cpu")
      ->type_name("DEVICE");
  command.add_flag("--grad", options.grad, "Also check gradients, through the kernel's autograd");
  add_list_flag(command, "--bind", "OWN=NAME",
                "Pass it the op's argument under its own name, as in hidden=self; repeatable",
                [&options](const std::string& pair) { add_bound_name(pair, options); })
      ->delimiter(',');
  add_narrowing_flags(command, options.narrowing);
  command.option_defaults()->group(usual_group);
}

}  // namespace assay::cli
