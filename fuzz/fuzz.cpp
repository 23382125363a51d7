#include "fuzz/fuzz.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "fuzz/configure.hpp"
#include "fuzz/corpus.hpp"
#include "fuzz/search/search.hpp"
#include "fuzz/shrink/triage.hpp"

namespace assay::fuzz {
namespace {

/// Leaves a margin for the report within the promised 20 s.
constexpr std::chrono::seconds kShrinkTime{18};
constexpr std::size_t kLongestReason = 300;
/// Each worker's CUDA context takes hundreds of megabytes, and the GPU runs only one at a time.
constexpr int kMostJobsOnGpu = 8;

}  // namespace

FuzzResult run(const FuzzOptions& options) {
  const Clock::time_point start = Clock::now();
  const auto elapsed = [&] { return Seconds(Clock::now() - start).count(); };
  std::error_code unreadable;
  const bool is_new_corpus =
      !options.corpus.empty() && !std::filesystem::exists(options.corpus, unreadable);
  const SearchConfig config = configure_fuzzing(options);

  // The memory budget is for the whole run, and one large case may need all of it.
  SearchLimits limits{.jobs = options.tier == Tier::Large ? 1 : options.jobs,
                      .fail_fast = options.fail_fast};
  if (std::ranges::any_of(config.kernels, &KernelClaims::on_gpu)) {
    limits.jobs = std::min(limits.jobs, kMostJobsOnGpu);
  }
  if (options.seconds) {
    // The time counts from now, because loading a Python kernel can outlast a short search.
    limits.deadline =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(*options.seconds));
  }
  const SearchResult found = search(config, limits, [&](const SearchResult& so_far) {
    options.on_progress(fmt::format("fuzzing: {:.0f} s, {} cases, {} kinds of failure", elapsed(),
                                    so_far.tally.cases(), so_far.failing_cases.size()));
  });

  FuzzResult result{
      .seed = options.seed,
      .tier = std::string(kTierNames.at(static_cast<std::size_t>(options.tier))),
      .shard = options.shards > 1 ? fmt::format("{}/{}", options.shard, options.shards) : "",
      .strict = options.judging.allowances.strict,
      .invalid = options.invalid,
      .allowed = allowed_names(options.judging.allowances),
      .notes = found.notes};
  result.deterministic = options.judging.same_bits.deterministic;
  result.batch_invariant = options.judging.same_bits.batch_invariant;
  result.min_judged = options.min_judged;
  result.where = options.judging.where;
  found.tally.write(result);
  result.notes.insert(result.notes.end(), config.notes.begin(), config.notes.end());
  for (const auto& [key, text] : found.keyed_notes) result.notes.push_back(text);
  // A mistyped folder would otherwise look like a corpus that passes.
  if (is_new_corpus) {
    result.notes.push_back(
        fmt::format("The corpus folder {} did not exist, and starts empty.", options.corpus));
  }
  for (const KernelClaims& kernel : config.kernels) {
    const Backend& backend = config.registry->backends.find(kernel.spec);
    if (backend.describe_run) result.notes.push_back(backend.describe_run());
  }
  for (KernelTally& tally : result.tallies) {
    const auto reason = found.decline_reasons.find({tally.kernel, tally.op});
    if (reason == found.decline_reasons.end()) continue;
    tally.decline_reason = reason->second.substr(0, kLongestReason);
    if (tally.judged > 0) continue;
    result.notes.push_back(fmt::format("{}: {} declined every case, as in: {}", tally.op,
                                       tally.kernel, tally.decline_reason));
  }

  // A long corpus may have run far past the deadline, and its failures need shrinking too.
  const Clock::time_point searched =
      std::clamp(limits.deadline.value_or(Clock::now()), Clock::now() - kShrinkTime / 2,
                 Clock::now() + std::chrono::milliseconds(1));
  result.failures = triage(
      config, found.failing_cases.list(), searched + kShrinkTime, options.judging.program,
      [&](std::size_t left) { options.on_progress(fmt::format("shrinking: {} to go", left)); });
  for (const Failure& failure : result.failures) {
    if (options.corpus.empty()) break;
    if (auto problem = save_to_corpus(options.corpus, failure)) result.notes.push_back(*problem);
  }
  result.seconds = elapsed();
  return result;
}

}  // namespace assay::fuzz
