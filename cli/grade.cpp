#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/command_line.hpp"
#include "cli/grade/run.hpp"
#include "cli/output.hpp"
#include "cli/usage.hpp"
#include "system/machine.hpp"
#include "system/text.hpp"

namespace assay::cli {
namespace {

constexpr std::uint64_t kCasesForAnswer = 200;
constexpr double kSecondsForAnswer = 10;

/// The flags that the user gave and that the command `name` has too, each after a space.
std::string flags_shared_with(const CLI::App& command, const std::string& name) {
  const CLI::App* const other = command.get_parent()->get_subcommand(name);
  std::string flags;
  for (const CLI::Option* option : command.get_options()) {
    const std::string flag = option->get_name();
    const bool is_for_whole_run =
        flag == "--jobs" || flag == "--shard" || flag == "--seed" || flag == "--out";
    if (is_for_whole_run || other->get_option_no_throw(flag) == nullptr) continue;
    for (const std::string& value : option->results())
      flags += " " + flag + (takes_value(*option) ? " " + shell_quote(value) : "");
  }
  return flags;
}

int run_grade(const CLI::App& command, grading::GradeRequest& request, Report& report) {
  grading::GradeOptions& options = request.options;
  fuzz::FuzzOptions& fuzzing = options.fuzzing;
  options.bench_flags = flags_shared_with(command, "bench");
  options.fuzz_flags = flags_shared_with(command, "fuzz") + fmt::format(" --seed {}", fuzzing.seed);
  if (!fuzzing.seconds && !fuzzing.cases_per_op) {
    fuzzing.cases_per_op = kCasesForAnswer;
    fuzzing.seconds = kSecondsForAnswer;
    options.fuzz_flags += fmt::format(" --cases {}", kCasesForAnswer);
  }
  grading::grade(request, report);
  return finish(report, options.timing.out);
}

}  // namespace

Action define_grade(CLI::App& command) {
  const auto request = std::make_shared<grading::GradeRequest>();
  grading::GradeOptions& options = request->options;
  add_examples(command, {"assay grade problems answers",
                         "assay grade problems answers --no-timing --shard 1/2 --seed 1"});
  command.add_option("PROBLEMS", request->problems, "A folder of problems, or one problem")
      ->type_name("PATH")
      ->required();
  command.add_option("ANSWERS", request->answers, "A folder of answers, or one answer")
      ->type_name("PATH")
      ->required();
  command.add_flag("--no-timing", request->skips_timing, "Only check the answers");
  command
      .add_option("--function", options.function,
                  "What to call in each answer. By default ModelNew, run or the op's name")
      ->type_name("NAME");
  add_duration_flag(command, "--time", options.fuzzing.seconds,
                    "How long to fuzz each answer. By default 10s, or until 200 cases have run");
  add_duration_flag(command, "--time-limit", request->time_limit,
                    "The longest that checking or timing one answer may take. By default 10m");
  options.fuzzing.jobs = available_cores();
  add_search_flags(command, options.fuzzing);
  command.get_option("--cases")->description("How many cases each answer gets");
  command.get_option("--jobs")->description(
      "Answers checked at once. By default one for each core");
  add_bit_flags(command, options.timing.judging.same_bits);

  add_timing_flags(command, options.timing);
  // These name the ops and the kernels of one run, and each row has its own.
  for (const char* flag :
       {"--kernel", "--define", "--op", "--known", "--lacks", "--required", "--suite", "--config"})
    command.remove_option(command.get_option(flag));
  command.usage("");
  command.get_option("--timeout")->description("After this a call is a hang");
  command.get_option("--memory")
      ->description("The most that one answer may use. By default its share of what is free");
  return [request, &command](Report& report) { return run_grade(command, *request, report); };
}

}  // namespace assay::cli
