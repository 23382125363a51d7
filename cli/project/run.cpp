#include "cli/project/run.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/output.hpp"
#include "cli/project/child.hpp"
#include "cli/usage.hpp"
#include "reports/files.hpp"
#include "reports/merge.hpp"
#include "reports/merge/combine.hpp"
#include "reports/text/printable.hpp"
#include "reports/verdict.hpp"
#include "system/interrupt.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

/// Makes the commands and tests in a run's report work from the user's folder and environment.
void add_surroundings(Report& report, const PlannedRun& run, const fs::path& folder) {
  std::string words = folder == "." ? "" : "-C " + shell_quote(folder.string()) + " ";
  std::string statements;
  for (const auto& [name, value] : run.settings.variables) {
    words += fmt::format("{}={} ", name, shell_quote(value));
    statements += fmt::format("os.environ[{}] = {}\n", python_string(name), python_string(value));
  }
  const auto wrap = [&](std::string& command) {
    if (!command.empty() && !words.empty()) command.insert(0, "env " + words);
  };
  wrap(report.command);
  if (report.fuzz) {
    for (Failure& failure : report.fuzz->failures) {
      wrap(failure.replay);
      // After the opening comment, and before the imports.
      const std::size_t gap = failure.test.find("\n\n");
      if (gap != std::string::npos && !statements.empty())
        failure.test.insert(gap + 1, "\nimport os\n\n" + statements);
    }
  }
  if (report.bench) {
    for (BenchRow& row : report.bench->rows) {
      for (KernelTiming& timing : row.timings) wrap(timing.replay);
    }
  }
  if (report.gate) {
    for (GateRow& row : report.gate->rows) wrap(row.replay);
  }
}

/// The line of the value that an error names first, or else that of the kernel's table.
std::int64_t line_at_fault(const PlannedRun& run, const std::string& error) {
  std::string heading = " " + error.substr(0, error.find('\n')) + " ";
  std::ranges::replace(heading, '\'', ' ');
  std::pair<std::size_t, std::int64_t> first{std::string::npos, run.line};
  for (const auto& [flag, setting] : run.settings.flags) {
    std::vector<std::string> words = setting.values;
    // An error may name only the file of a SPEC.
    for (const std::string& value : setting.values) {
      const std::vector<std::string> parts = CLI::detail::split(value, ':');
      if (parts.size() > 1) words.push_back(parts[1]);
    }
    for (const std::string& word : words) {
      const std::size_t position = std::min(heading.find(fmt::format(" {} ", word)),
                                            heading.find(fmt::format(" {}: ", word)));
      if (setting.line > 0 && position < first.first) first = {position, setting.line};
    }
  }
  return first.second;
}

/// Whether all that the gate lacks for a pass is a baseline, as when a change adds the kernel.
bool is_new_kernel(Report report) {
  if (!report.gate || report.gate->rows.empty()) return false;
  for (GateRow& row : report.gate->rows) {
    if (std::exchange(row.verdict, GateVerdict::Same) != GateVerdict::New) return false;
  }
  return reports::verdict_of(report).outcome == reports::Outcome::Passed;
}

/// The results of a project's runs so far.
struct ProjectResults {
  std::vector<reports::MergeInput> runs;
  std::vector<std::string> problems;
  std::vector<std::string> notes;
  bool interrupted = false;

  /// There must be a run.
  Report joined() const {
    Report report = reports::join_runs(runs);
    if (!report.merge) {
      report.merge = MergeResult{.sources = {{runs.front().file, report.command, report.started}}};
      report.merge->sources.front().interrupted = report.interrupted;
      if (report.fuzz) report.merge->sources.front().fuzz = reports::scope_of(*report.fuzz);
    }
    MergeResult& merge = *report.merge;
    // As in one run of several kernels, it is enough that some row could be compared.
    for (const auto& [name, run] : runs) {
      if (!is_new_kernel(run)) continue;
      std::erase_if(merge.problems, [start = name + " is incomplete"](const std::string& problem) {
        return problem.starts_with(start);
      });
      merge.notes.push_back(name + " is new, so its speed was not compared");
    }
    std::ranges::copy(problems, std::back_inserter(merge.problems));
    merge.lasting_problems = merge.problems;
    std::ranges::copy(notes, std::back_inserter(merge.notes));
    report.interrupted = report.interrupted || interrupted;
    return report;
  }
};

void announce(const std::string& text) {
  std::fputs((reports::printable(text) + "\n").c_str(), stderr);
}

ProjectResults run_all(const CLI::App& command, const Project& project,
                       const std::vector<PlannedRun>& plan) {
  const fs::path folder = project.folder.lexically_relative(fs::current_path());
  const bool is_lost_elsewhere = folder != "." && program_name().find('/') != std::string::npos;
  const std::string program =
      is_lost_elsewhere ? fs::absolute(program_name()).string() : program_name();
  ProjectResults results;
  for (const PlannedRun& run : plan) {
    if (results.interrupted || interrupted()) {
      results.interrupted = true;
      results.notes.push_back(run.name + " was not run");
      continue;
    }
    const bool is_named = run.line > 0;
    announce(is_named ? fmt::format("{}: {} ({} of {})", project.file, run.name,
                                    &run - plan.data() + 1, plan.size())
                      : "with the settings of " + project.file);
    ChildResult child = run_in_child(program, command, run, project.folder);
    results.interrupted = child.interrupted;
    if (child.report) {
      if (plan.size() > 1) {
        announce(run.name + ": " +
                 std::string(reports::name_of(reports::verdict_of(*child.report).outcome)));
      }
      add_surroundings(*child.report, run, folder);
      results.runs.push_back({run.name, std::move(*child.report)});
    } else if (child.interrupted) {
      results.notes.push_back(run.name + " was stopped before it had results");
    } else {
      const std::string start = project.place(line_at_fault(run, child.error)) +
                                (is_named ? run.name + " could not be run: " : "");
      print_error(start + child.error);
      results.problems.push_back(start + on_one_line(child.error));
    }
  }
  return results;
}

std::optional<std::string> value_given(const SortedWords& given, const std::string& flag) {
  std::optional<std::string> found;
  for (const auto& [option, value] : given.flags) {
    if (option->get_name() != flag) continue;
    if (found) throw UsageError(flag + " can be given only once.");
    found = value;
  }
  return found;
}

/// The folder of the report, which must hold no earlier one if this command writes none.
class OutFolder {
 public:
  OutFolder(const CLI::App& command, const SortedWords& given)
      : typed_(value_given(given, "--out")),
        path_(typed_.value_or(command.get_option("--out")->get_default_str())) {
    for (const GivenFlag& flag : given.flags) inputs_.push_back(flag.value);
    std::ranges::copy(given.positionals, std::back_inserter(inputs_));
  }

  void follow(const CLI::App& command, const Project& project) {
    const fs::path folder = project.folder.lexically_relative(fs::current_path());
    const Settings top = settings_for(command, project);
    if (!typed_ && top.flags.contains("--out"))
      path_ = (folder / top.flags.at("--out").values.front()).lexically_normal();
    const auto keep_baseline = [&](const Settings& settings) {
      if (settings.flags.contains("--baseline"))
        inputs_.push_back(folder / settings.flags.at("--baseline").values.front());
    };
    keep_baseline(top);
    for (const ProjectTable& kernel : project.kernels)
      keep_baseline(settings_for(command, project, &kernel));
  }

  const std::string& path() const { return path_; }
  void set_earlier_report_aside() const { reports::set_report_aside(path_, inputs_); }

 private:
  std::optional<std::string> typed_;
  std::string path_;
  std::vector<std::string> inputs_;  ///< A report among these stays where it is.
};

/// A request for help, and a flag without its value, are left to the ordinary parser.
bool is_for_the_parser(const CLI::App& command, const SortedWords& given) {
  return given.lacks_value != nullptr || std::ranges::any_of(given.flags, [&](const auto& flag) {
           return flag.option == command.get_help_ptr() ||
                  (flag.value.starts_with("--") && command.get_option_no_throw(flag.value));
         });
}

}  // namespace

std::optional<int> run_project(CLI::App& app, std::span<const std::string> words) {
  CLI::App* const command = words.empty() ? nullptr : find_command(app, words.front());
  if (command == nullptr || !runs_kernels(*command)) return std::nullopt;
  const SortedWords given = sort_words(*command, words.subspan(1));
  if (is_for_the_parser(*command, given)) return std::nullopt;

  OutFolder out(*command, given);
  ProjectResults results;
  try {
    const std::optional<Project> project = load_project(app, value_given(given, "--config"));
    if (!project) return std::nullopt;
    out.follow(*command, *project);
    if (!given.unknown_flags.empty())
      throw UsageError(unknown_flag_message(app, *command, given.unknown_flags.front()));
    const std::vector<PlannedRun> plan = plan_runs(*command, *project, given);
    if (plan.empty()) return std::nullopt;
    prepare_out_folder(out.path());
    catch_interrupts();
    results = run_all(*command, *project, plan);
  } catch (const std::exception&) {
    out.set_earlier_report_aside();
    throw;
  }
  if (results.runs.empty()) {
    out.set_earlier_report_aside();
    if (results.interrupted) print_error("interrupted before any kernel had results");
    return reports::exit_status(results.interrupted ? reports::Outcome::Interrupted
                                                    : reports::Outcome::Incomplete);
  }
  Report report = results.joined();
  report.command = "assay";
  for (const std::string& word : words) report.command += " " + shell_quote(word);
  return finish(report, out.path());
}

}  // namespace assay::cli
