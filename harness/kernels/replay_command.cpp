#include "harness/kernels/replay_command.hpp"

#include <fmt/format.h>

#include "harness/text.hpp"

namespace assay {
namespace {

/// Each comes after a space.
std::string loading_flags(std::string_view spec, const KernelOptions& options) {
  const bool is_python = spec.starts_with("python:");
  if (!is_python && !spec.starts_with("torch:")) return "";

  std::string flags;
  if (is_python && !options.python.empty()) flags += " --python " + shell_quote(options.python);
  if (is_python && options.numpy) flags += " --arrays numpy";
  if (options.grad) flags += " --grad";
  const Support& narrowing = options.narrowing;
  for (const DType dtype : narrowing.index_dtypes) {
    flags += fmt::format(" --index-dtype {}", name_of(dtype));
  }
  if (narrowing.needs_contiguous_inputs) flags += " --contiguous";
  if (narrowing.alignment > 1) flags += fmt::format(" --alignment {}", narrowing.alignment);
  for (const std::string& name : narrowing.lacks) flags += " --lacks " + name;
  for (const std::string& name : narrowing.requires_present) flags += " --required " + name;
  return flags;
}

}  // namespace

std::string replay_command(std::string_view program, std::string_view case_text,
                           std::string_view spec, const KernelOptions& options,
                           const Allowances& allowances) {
  std::string command = fmt::format("{} replay {}", shell_quote(program), shell_quote(case_text));
  if (!spec.empty()) command += " --kernel " + shell_quote(spec) + loading_flags(spec, options);
  if (allowances.strict) command += " --strict";
  for (const std::string& name : allowed_names(allowances)) command += " --allow " + name;
  return command;
}

}  // namespace assay
