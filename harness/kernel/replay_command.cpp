#include "harness/kernel/replay_command.hpp"

#include <fmt/format.h>

#include "system/text.hpp"

namespace assay {
std::string replay_command(std::string_view program, std::string_view case_text,
                           std::string_view spec, const KernelOptions& options,
                           const Allowances& allowances, const BackendSet& backends) {
  std::string command = fmt::format("{} replay {}", shell_quote(program), shell_quote(case_text));
  for (const std::string& file : options.definitions) command += " --define " + shell_quote(file);
  std::string flags;
  if (const Backend* const backend = backends.try_find(spec)) {
    command += " --kernel " + shell_quote(spec);
    if (backend->loading_flags) flags = backend->loading_flags(options);
  }
  const std::string python = " --python " + shell_quote(options.python);
  if (!options.python.empty() && !flags.starts_with(python)) command += python;
  command += flags;
  if (allowances.strict) command += " --strict";
  for (const std::string& name : allowed_names(allowances)) command += " --allow " + name;
  if (allowances.rtol > 0) command += fmt::format(" --rtol {}", allowances.rtol);
  if (allowances.atol > 0) command += fmt::format(" --atol {}", allowances.atol);
  if (allowances.special_values != SpecialValues::AsTheOpSays) {
    command += fmt::format(" --special-values {}", name_of(allowances.special_values));
  }
  return command;
}

}  // namespace assay
