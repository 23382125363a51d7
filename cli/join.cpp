#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "reports/content/failures.hpp"
#include "reports/files.hpp"
#include "reports/merge.hpp"
#include "reports/terminal.hpp"
#include "reports/verdict.hpp"

// For the Python package: writes the report files of one or more runs, and prints their text.
namespace assay::cli {
namespace {

struct JoinFlags {
  std::vector<std::pair<std::string, std::string>> runs;  ///< The name and the report.json of each.
  std::string command;
  std::string out;
};

int run_join(const JoinFlags& flags) {
  std::vector<reports::MergeInput> runs;
  runs.reserve(flags.runs.size());
  for (const auto& [name, file] : flags.runs) runs.push_back({name, reports::read_report(file)});
  Report report = reports::join_runs(runs);
  if (runs.size() > 1) report.command = flags.command;
  prepare_out_folder(flags.out);
  reports::write_report(report, flags.out);

  std::string failures;  // For an exception's message, in which a snippet would bury the case.
  for (reports::FailureCard& card : reports::failure_cards(report)) {
    card.snippet.clear();
    for (reports::Fact& fact : card.facts) {
      if (fact.label == "test") fact.value.text += " that pytest or out=DIR writes";
    }
    failures += "\n" + reports::to_terminal(card, reports::Colour::Off);
  }
  const nlohmann::json texts{{"text", reports::to_terminal(report, reports::Colour::Off)},
                             {"failures", failures},
                             {"warnings", reports::verdict_of(report).warnings}};
  print(texts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  return 0;
}

}  // namespace

Action define_join(CLI::App& command) {
  const auto flags = std::make_shared<JoinFlags>();
  command.add_option("--run", flags->runs)->required();
  command.add_option("--command", flags->command);
  add_out_flag(command, flags->out);
  return [flags](Report& /*report*/) { return run_join(*flags); };
}

}  // namespace assay::cli
