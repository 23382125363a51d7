#include "harness/kernel/replay_command.hpp"

#include <fmt/format.h>

#include "system/text.hpp"

namespace assay {
std::string replay_command(std::string_view program, std::string_view case_text,
                           std::string_view spec, const KernelOptions& options,
                           const Allowances& allowances, const BackendSet& backends) {
  std::string command = fmt::format("{} replay {}", shell_quote(program), shell_quote(case_text));
  if (const Backend* const backend = backends.try_find(spec)) {
    command += " --kernel " + shell_quote(spec);
    if (backend->loading_flags) command += backend->loading_flags(options);
  }
  if (allowances.strict) command += " --strict";
  for (const std::string& name : allowed_names(allowances)) command += " --allow " + name;
  return command;
}

}  // namespace assay
