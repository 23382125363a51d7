#include "cli/project/plan.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <random>

#include "cli/registry.hpp"
#include "system/suggestions.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

void override_with(Settings& total, const Settings& more, const CLI::App& command) {
  for (const auto& [flag, setting] : more.flags) {
    if (command.get_option_no_throw(flag) != nullptr) total.flags[flag] = setting;
    if (setting.values.empty()) total.flags.erase(flag);
  }
  for (const auto& [name, value] : more.variables) total.variables[name] = value;
}

/// A value that the user typed in `here`, as a run in the project's folder must get it.
std::string seen_from_project(const CLI::Option& option, const std::string& value,
                              const fs::path& here) {
  const std::vector<std::string> forms = value_forms(option);
  const auto has = [&](const std::string& form) { return std::ranges::count(forms, form) > 0; };
  if (here == "." || value.empty() || has(value)) return value;
  const auto moved = [&](const std::string& path) { return (here / path).lexically_normal(); };
  if (has("CMD")) return fmt::format("cd ./{} || exit; {}", shell_quote(here.string()), value);
  if (has("FILE") || has("DIR") || (has("REPORT.json") && value.ends_with(".json")))
    return moved(value);
  // A program that is no file here is looked up on PATH.
  std::error_code unreadable;
  if (has("PATH") && fs::exists(value, unreadable)) return here / value;
  const Backend* const backend = has("SPEC") ? registry().backends.try_find(value) : nullptr;
  if (backend == nullptr || !backend->takes_path) return value;
  const std::size_t path = value.find(':') + 1;
  return value.substr(0, path) + moved(value.substr(path)).string();
}

Settings settings_of(const SortedWords& given, const Project& project) {
  const fs::path here = fs::current_path().lexically_relative(project.folder);
  Settings settings;
  for (const auto& [option, value] : given.flags)
    settings.flags[option->get_name()].values.push_back(seen_from_project(*option, value, here));
  return settings;
}

std::vector<const ProjectTable*> choose_kernels(const Project& project,
                                                const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  std::vector<const ProjectTable*> chosen;
  for (const ProjectTable& kernel : project.kernels) {
    names.push_back(kernel.name);
    if (wanted.empty() || std::ranges::count(wanted, kernel.name) > 0) chosen.push_back(&kernel);
  }
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) > 0) continue;
    throw UsageError(names.empty()
                         ? fmt::format("{} has no kernel called '{}'.", project.file, name)
                         : project.file + ": " + unknown_name_message("kernel", name, names));
  }
  return chosen;
}

void check_run(CLI::App& command, const Project& project, const PlannedRun& run) {
  for (const auto& [flag, setting] : run.settings.flags) {
    try {
      try_values(command, flag, setting.values);
    } catch (const UsageError& error) {
      throw UsageError(project.place(setting.line) + error.what());
    }
  }
  // The default would be assay's own kernels, whose pass says nothing of the user's.
  if (!run.settings.flags.contains("--kernel")) {
    throw UsageError(
        run.line > 0
            ? fmt::format("{}'{}' needs kernel = \"SPEC\".", project.place(run.line), run.name)
            : project.file + " names no kernel. Add one, or give --kernel or --config none.");
  }
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_required() || run.settings.flags.contains(option->get_name())) continue;
    throw UsageError(fmt::format("{} is required. Give it, or set '{}' in {}.", option->get_name(),
                                 option->get_single_name(), project.file));
  }
}

}  // namespace

std::vector<std::string> PlannedRun::words(const CLI::App& command) const {
  std::vector<std::string> words;
  for (const auto& [flag, setting] : settings.flags) {
    for (const std::string& value : setting.values) {
      if (takes_value(*command.get_option(flag))) {
        words.insert(words.end(), {flag, value});
      } else {
        words.push_back(value == "true" ? flag : fmt::format("{}={}", flag, value));
      }
    }
  }
  return words;
}

Settings settings_for(const CLI::App& command, const Project& project, const ProjectTable* kernel) {
  Settings settings;
  for (const ProjectTable* table : {&project.top, kernel}) {
    if (table == nullptr) continue;
    override_with(settings, table->for_all, command);
    const auto own = table->for_command.find(command.get_name());
    if (own != table->for_command.end()) override_with(settings, own->second, command);
  }
  return settings;
}

std::vector<PlannedRun> plan_runs(CLI::App& command, const Project& project,
                                  const SortedWords& given) {
  const Settings typed = settings_of(given, project);
  std::vector<PlannedRun> runs;
  if (!typed.flags.contains("--kernel") || !given.positionals.empty()) {
    for (const ProjectTable* kernel : choose_kernels(project, given.positionals))
      runs.push_back({kernel->name, kernel->line, settings_for(command, project, kernel)});
  }
  if (runs.empty()) {
    const Settings top = settings_for(command, project);
    if (typed.flags.contains("--kernel") && top.flags.empty() && top.variables.empty()) return {};
    runs.push_back({.name = project.file, .settings = top});
  }
  if (runs.size() > 1 && given.positionals.empty() && typed.flags.contains("--op")) {
    throw UsageError(fmt::format(
        "--op would say that every kernel of {} implements that op. Choose kernels by name, as in "
        "`assay {} {}`.",
        project.file, command.get_name(), shell_quote(runs.front().name)));
  }

  // All kernels get one seed, so that one --seed repeats the whole run.
  const Setting seed{{std::to_string(std::random_device()())}};
  for (PlannedRun& run : runs) {
    std::map<std::string, Setting>& flags = run.settings.flags;
    override_with(run.settings, typed, command);
    if (command.get_option_no_throw("--seed") != nullptr) flags.emplace("--seed", seed);
    // The file's `build` is for its own baseline, and would be an error with one of another kind.
    if (typed.flags.contains("--baseline") && !typed.flags.contains("--build") &&
        !flags["--baseline"].values.front().starts_with("git:")) {
      flags.erase("--build");
    }
    check_run(command, project, run);
    flags.erase("--out");
    flags["--config"] = {{"none"}};
  }
  return runs;
}

}  // namespace assay::cli
