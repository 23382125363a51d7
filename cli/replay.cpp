#include "fuzz/replay.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/registry.hpp"
#include "cli/usage.hpp"
#include "fuzz/corpus.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/safetensors.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"
#include "reports/files.hpp"
#include "reports/terminal.hpp"
#include "reports/text/printable.hpp"
#include "reports/verdict.hpp"
#include "system/interrupt.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

struct ReplayFlags {
  std::vector<std::string> words;
  fuzz::JudgingOptions judging;
  fuzz::ReplayOptions replaying;
  std::string out;
  std::string export_file;
};

/// `path` is a case file, or a corpus folder.
std::vector<Case> cases_in(const std::string& path) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (std::filesystem::path(path).filename() == reports::kJsonFileName) {
    throw UsageError(path + " is a report. Each failure in it has a `replay` command to run.");
  }
  std::vector<Case> cases =
      is_folder ? fuzz::load_corpus(path, registry().ops) : read_case_file(path, registry().ops);
  if (cases.empty())
    throw UsageError(path + " holds no case" + (is_folder ? " in a *.case file" : ""));
  return cases;
}

/// The words are paths if the first looks like one, and otherwise one case, quoted or not.
std::vector<Case> read_cases(const std::vector<std::string>& words) {
  std::error_code ignored;
  const std::string& first = words.front();
  const bool is_path =
      std::filesystem::is_regular_file(first, ignored) ||
      (std::filesystem::is_directory(first, ignored) &&
       words.back().find('=') == std::string::npos) ||
      (first.find('=') == std::string::npos && first.find_first_of("./") != std::string::npos);
  std::vector<Case> cases;
  if (!is_path) {
    warn_of_odd_values(
        cases.emplace_back(parse_case(fmt::to_string(fmt::join(words, " ")), registry().ops)));
    return cases;
  }
  for (const std::string& path : words)
    std::ranges::move(cases_in(path), std::back_inserter(cases));
  return cases;
}

/// Writes the inputs, each under its label, and prints the case that reads them back.
void export_inputs(const std::vector<Case>& cases, const std::string& path) {
  if (cases.size() != 1) throw UsageError("--export takes one case, and these are several.");
  Case stored = cases.front();
  Workspace workspace;
  const Call& call = workspace.load(cases.front());
  std::vector<KeyedTensor> tensors;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    tensors.push_back({operand_label(stored, i), call.inputs[i]});
    stored.inputs[i].values = {.file = StoredTensor{path, tensors.back().key}};
  }
  write_safetensors(path, tensors, to_string(cases.front()));
  print("Exported. This case reads it back:\n" + reports::printable(to_string(stored)) + "\n");
}

/// The `|` keeps a kernel's output from being mistaken for assay's, or for a command to a CI
/// runner.
void show_kernel_output(std::string_view text) {
  static bool is_inside_line = false;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const bool is_whole = line.size() < text.size();
    fmt::print(stderr, "{}{}{}", is_inside_line ? "" : "  | ", reports::printable(line),
               is_whole ? "\n" : "");
    is_inside_line = !is_whole;
    text.remove_prefix(line.size() + (is_whole ? 1 : 0));
  }
}

int run_replay(ReplayFlags& flags, Report& report) {
  const std::vector<Case> cases = read_cases(flags.words);
  std::vector<std::string>& implemented = flags.judging.kernel_options.ops;
  if (implemented.empty()) {
    for (const Case& test_case : cases) implemented.push_back(test_case.op->name);
  }
  // A failure that was found with `--known none` must fail here too.
  if (flags.judging.known_files.empty()) flags.judging.known_files = {"none"};
  if (!flags.out.empty()) prepare_out_folder(flags.out);
  flags.replaying.show = [](const std::string& text) {
    for (const std::string& line : reports::printable_lines(text)) print(line + "\n");
  };
  flags.replaying.show_kernel_output = show_kernel_output;
  report.fuzz = fuzz::replay(cases, flags.judging, flags.replaying);
  // After the replay, which has refused a case that is too large.
  if (!flags.export_file.empty()) export_inputs(cases, flags.export_file);
  if (!flags.out.empty()) return finish(report, flags.out);

  for (const Failure& failure : report.fuzz->failures) {
    print(reports::to_terminal(failure, reports::colour_for(stdout)));
  }
  report.interrupted = interrupted();
  if (report.fuzz->cases == 0 && !report.interrupted) {
    throw UsageError(
        "no kernel took the case, so nothing was checked. Name another with --kernel.");
  }
  return reports::exit_status(reports::verdict_of(report).outcome);
}

}  // namespace

Action define_replay(CLI::App& command) {
  const auto flags = std::make_shared<ReplayFlags>();
  add_examples(command, {"assay replay 'log_softmax self=bf16[2]:[0,-6] dim=0' --kernel libtorch",
                         "assay replay found --kernel libtorch"});
  command
      .add_option("CASE", flags->words,
                  "A case string, files with one on each line, or corpus folders")
      ->type_name("TEXT|PATH")
      ->required();
  add_judging_flags(command, flags->judging);
  add_bit_flags(command, flags->judging.same_bits);
  add_list_flag(command, "--op", "OP",
                "What a torch or Python kernel implements. By default the op of the case",
                [&ops = flags->judging.kernel_options.ops](const std::string& name) {
                  ops.push_back(registry().ops.find(name).name);
                });
  take_count(command.add_option("--repeat", flags->replaying.repeats,
                                "Run up to this many times, to catch a flaky failure"),
             1, 1 << 30);
  command.add_flag("--gdb", flags->replaying.under_gdb, "Run the kernel under gdb");
  command.add_option("--out", flags->out, "Also write reports into this folder")->type_name("DIR");
  command
      .add_option("--export", flags->export_file,
                  "Also write the inputs into this .safetensors file")
      ->type_name("FILE");
  return [flags](Report& report) { return run_replay(*flags, report); };
}

}  // namespace assay::cli
