#include "fuzz/search/serve.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>

#include "fuzz/search/messages.hpp"
#include "fuzz/search/pytorch_remark.hpp"
#include "fuzz/search/tally.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/pattern_steps.hpp"
#include "harness/op/problem.hpp"
#include "system/threads.hpp"

namespace assay::fuzz {
namespace {

/// A thorough run costs four calls, so these runs take about a sixth of the time.
constexpr std::uint64_t kRepeatPeriod = 16;
/// Memory that is set aside for the oracle and for LibTorch itself.
constexpr std::int64_t kReservedBytes = std::int64_t{1} << 30;

/// Sets how long an idle OpenMP thread spins. Only LLVM's OpenMP spins for long, and only it has
/// this function.
void set_spin_time(int milliseconds) {
  static void* const function = dlsym(RTLD_DEFAULT, "kmp_set_blocktime");
  if (function != nullptr) reinterpret_cast<void (*)(int)>(function)(milliseconds);
}

RunMode run_mode_for(const CaseStream& stream, std::uint64_t position) {
  // The position is hashed, so that every shard gets every RunMode.
  const std::uint64_t bits = random_bits(0, position);
  if (stream.source != CaseStream::Source::Generated || bits % kRepeatPeriod == 0)
    return RunMode::Thorough;
  return bits % 3 == 0 ? RunMode::AtStart : RunMode::AtEnd;
}

class Server {
 public:
  Server(const SearchConfig& config, SharedResults& shared_results, const Channel& channel)
      : config_(config),
        shared_results_(shared_results),
        channel_(channel),
        kernels_(config.load_kernels()),
        runner_(kernels_, config.rules, shared_results.activity) {}

  void answer(const Request& request) {
    Reply reply{.is_last = true};
    // During a search, all workers together have more threads than cores, so idle threads must
    // sleep. For a single case they spin, so that they start together and can expose a race.
    set_spin_time(request.single_case.empty() ? 0 : 20);
    try {
      if (request.single_case.empty()) {
        run_batch(request.batch);
      } else {
        reply.outcome = run_single_case(request);
      }
    } catch (const UsageError& error) {
      reply.usage_error = reply.outcome.finding.message = error.what();
      reply.outcome.summary.status = Status::Malformed;
    }
    shared_results_.activity.enter(Phase::Idle);
    channel_.send(encode(reply));
  }

 private:
  Outcome run_single_case(const Request& request) {
    const Case test_case = parse_case(request.single_case, config_.registry->ops);
    Kernel& kernel = *kernels_.at(request.batch.kernels.front());
    if (request.wants_test) {
      shared_results_.activity.enter(Phase::Preparing);
      return {.table = regression_test(kernel, test_case, config_.rules.allowances, request.focus)};
    }
    if (config_.under_gdb) wait_for_debugger(kernel.other_process().value_or(getpid()));
    if (request.earlier_cases_seed != 0) run_earlier_cases(test_case, request);
    Outcome outcome =
        runner_.run_case(test_case, request.batch.kernels, request.run_mode, request.with_table)
            .front();
    if (request.with_table && outcome.failed() && outcome.finding.worst) {
      shared_results_.activity.enter(Phase::Preparing);
      outcome.finding.message += remark_on_pytorch(config_, kernel, test_case, outcome.finding);
    }
    return outcome;
  }

  void wait_for_debugger(pid_t process) {
    // Where Yama is on, only an ancestor could attach otherwise. gdb is a sibling.
    prctl(PR_SET_PTRACER, getppid());
    channel_.send(encode(Reply{.debugged_process = process}));
    while (tracer_of(process) == 0) std::this_thread::sleep_for(kWatchPeriod);
  }

  /// Whether the outcome has a note or a warning that the parent has not yet heard.
  bool has_news(const Op* op, int kernel, const Outcome& outcome) {
    bool found = outcome.summary.has_warning && has_warned_.emplace(kernel, op).second;
    for (const auto& [key, text] : outcome.notes) found = sent_notes_.insert(key).second || found;
    return found;
  }

  void run_earlier_cases(const Case& test_case, const Request& request) {
    constexpr int kEarlierCases = 3;
    const GeneratorConfig generator{
        test_case.op,
        request.earlier_cases_seed,
        Tier::Small,
        {test_case.dtype()},
        kernels_.at(request.batch.kernels.front())->support(*test_case.op).value()};
    if (usable_dtypes(*test_case.op, generator.dtypes, generator.support).empty()) return;
    shared_results_.activity.in_earlier_case = true;
    for (int i = 0; i < kEarlierCases; ++i) {
      const auto other = generate_case(generator, i);
      if (other) runner_.run_case(*other, request.batch.kernels, RunMode::AtEnd);
    }
    shared_results_.activity.in_earlier_case = false;
  }

  void run_batch(const Batch& batch) {
    const CaseStream& stream = config_.streams[batch.stream];
    std::vector<int> first_kernels = batch.kernels;
    std::erase_if(first_kernels,
                  [&](int k) { return std::ranges::count(batch.done_with_first, k) > 0; });
    for (std::uint64_t i = 0;
         i < batch.count && !shared_results_.stop.load(std::memory_order_relaxed); ++i) {
      const std::uint64_t position = batch.first + i * stream.step;
      shared_results_.activity.position = position;
      shared_results_.activity.enter(Phase::Preparing);
      if (const auto test_case = stream.at(position)) {
        run_case(*test_case, position, run_mode_for(stream, position),
                 i == 0 ? first_kernels : batch.kernels);
      }
    }
  }

  void run_case(const Case& test_case, std::uint64_t position, RunMode run_mode,
                const std::vector<int>& kernels) {
    std::size_t count = shared_results_.count.load(std::memory_order_relaxed);
    const Record blank{position, test_case.op, coverage_key_of(test_case)};
    if (bytes_needed(test_case) + hidden_bytes(test_case) >
        std::max(config_.memory_budget - kReservedBytes, config_.memory_budget / 8)) {
      shared_results_.records.at(count) = blank;
      shared_results_.count.store(count + 1, std::memory_order_release);
      return;
    }
    const std::vector<Outcome> outcomes = runner_.run_case(test_case, kernels, run_mode);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      Record& record = shared_results_.records.at(count++) = blank;
      record.kernel = kernels[i];
      record.summary = outcomes[i].summary;
      const bool is_first_reason = record.summary.status == Status::Declined &&
                                   !outcomes[i].finding.message.empty() &&
                                   has_given_reason_.emplace(kernels[i], test_case.op).second;
      if (has_news(test_case.op, kernels[i], outcomes[i]) || outcomes[i].is_new_failure() ||
          record.summary.status == Status::Malformed || is_first_reason) {
        channel_.send(encode(Reply{false, position, kernels[i], outcomes[i]}));
      }
    }
    shared_results_.count.store(count, std::memory_order_release);
  }

  const SearchConfig& config_;
  SharedResults& shared_results_;
  const Channel& channel_;
  Kernels kernels_;
  CaseRunner runner_;
  std::set<std::pair<int, const Op*>> has_given_reason_;
  std::set<std::pair<int, const Op*>> has_warned_;
  std::set<std::string> sent_notes_;
};

}  // namespace

void serve(const SearchConfig& config, SharedResults& shared_results, const Channel& channel) {
  Server server(config, shared_results, channel);
  while (const auto request = channel.receive()) server.answer(decode<Request>(*request));
}

}  // namespace assay::fuzz
