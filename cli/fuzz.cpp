#include "fuzz/fuzz.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/unused_ops.hpp"
#include "cli/usage.hpp"
#include "system/machine.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

constexpr double kDefaultSeconds = 30;
/// One case of 2^31 elements, and the rest with spans that long.
constexpr std::uint64_t kDefaultLargeCases = 64;

struct FuzzFlags {
  fuzz::FuzzOptions options;
  std::string out;
};

fuzz::Tier parse_tier(const std::string& name) {
  const auto* const found = std::ranges::find(fuzz::kTierNames, name);
  if (found != fuzz::kTierNames.end())
    return static_cast<fuzz::Tier>(found - fuzz::kTierNames.begin());
  throw UsageError(
      unknown_name_message("tier", name, {fuzz::kTierNames.begin(), fuzz::kTierNames.end()}));
}

void parse_shard(const std::string& text, fuzz::FuzzOptions& options) {
  const char* const end = text.data() + text.size();
  const auto index = std::from_chars(text.data(), end, options.shard);
  const bool has_slash = index.ec == std::errc() && index.ptr != end && *index.ptr == '/';
  const auto count = std::from_chars(has_slash ? index.ptr + 1 : end, end, options.shards);
  if (count.ec != std::errc() || count.ptr != end || options.shard < 0 || options.shards < 1 ||
      options.shard > options.shards) {
    throw UsageError(
        fmt::format("--shard cannot be '{}'. Give I/N with I from 1 to N, such as 2/8.", text));
  }
  // Counting modulo N lets a matrix or an array number its jobs from 0 or from 1.
  if (options.shard == 0) options.shard = options.shards;
}

int run_fuzz(FuzzFlags& flags, Report& report) {
  fuzz::FuzzOptions& options = flags.options;
  if (options.invalid && options.tier == fuzz::Tier::Large) {
    throw UsageError("--invalid does not go with --tier large. Run them one after the other.");
  }
  if (!options.seconds && !options.cases_per_op) {
    if (options.tier == fuzz::Tier::Large) {
      options.cases_per_op = kDefaultLargeCases;
    } else {
      options.seconds = kDefaultSeconds;
    }
  }
  prepare_out_folder(flags.out);
  announce_seed(options.seed);
  {
    ProgressLine progress;
    options.on_progress = [&](const std::string& text) { progress.show(text); };
    report.fuzz = fuzz::run(options);
  }
  warn_of_ops_not_fuzzed(options.ops, report);
  return finish(report, flags.out);
}

}  // namespace

void add_search_flags(CLI::App& command, fuzz::FuzzOptions& options) {
  take_count(command.add_option("--cases", options.cases_per_op,
                                "How many cases each op gets, over all shards"),
             1, kMostCases);
  add_seed_flag(command, options.seed);
  add_min_judged_flag(command, options.min_judged);
  command
      .add_option_function<std::string>(
          "--tier", [&options](const std::string& name) { options.tier = parse_tier(name); },
          "By default small cases with a share of medium and model ones. large goes past 2^31 "
          "elements")
      ->type_name("small|medium|model|large");
  take_count(
      command.add_option("--jobs", options.jobs, "Worker processes. By default one for each core"),
      1, 256);
  command
      .add_option_function<std::string>(
          "--shard", [&options](const std::string& text) { parse_shard(text, options); },
          "Run part I of N. Give all parts the same --seed")
      ->type_name("I/N");
}

Action define_fuzz(CLI::App& command) {
  const auto flags = std::make_shared<FuzzFlags>();
  fuzz::FuzzOptions& options = flags->options;
  options.jobs = available_cores();
  add_examples(command,
               {"assay fuzz --op softmax --kernel plugin:libmine.so --time 10s",
                "assay fuzz --kernel libtorch --known none --op log_softmax --corpus found"});
  add_filter_flags(command, options.ops, options.dtypes, options.judging.kernel_options);
  add_judging_flags(command, options.judging);
  add_bit_flags(command, options.judging.same_bits);
  add_duration_flag(command, "--time", options.seconds,
                    "How long the whole search takes. By default 30s");
  add_search_flags(command, options);
  command.add_flag("--fail-fast", options.fail_fast, "End the search at the first failure");
  command.add_flag("--invalid", options.invalid,
                   "Break one thing in each case, and expect a clean error");
  command
      .add_option("--corpus", options.corpus,
                  "Replay this folder's cases first, and add failures to it")
      ->type_name("DIR");
  add_project_flags(command);
  add_out_flag(command, flags->out);
  return [flags](Report& report) { return run_fuzz(*flags, report); };
}

}  // namespace assay::cli
