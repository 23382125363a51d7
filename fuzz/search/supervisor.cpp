#include "fuzz/search/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "fuzz/run/known_entries.hpp"
#include "fuzz/search/debugger.hpp"
#include "fuzz/search/serve.hpp"
#include "harness/case/case_text.hpp"
#include "system/interrupt.hpp"
#include "system/shared_object.hpp"

namespace assay::fuzz {
namespace {

using namespace std::chrono_literals;

/// Ten microseconds per element is about a hundred times what the reference kernels take.
Seconds default_timeout(std::int64_t elements) {
  return Seconds(std::min(3 + 1e-5 * static_cast<double>(elements), 1800.0));
}

/// On narrow bags, the simulator itself takes about ten microseconds for an index.
constexpr int kSimulatorSlowdown = 20;

/// Triton's interpreter takes about a millisecond for a program, and each element may have its own.
Seconds interpreter_timeout(std::int64_t elements) {
  return Seconds(std::min(20 + 2e-3 * static_cast<double>(elements), 3600.0));
}

/// Text that a dying worker may have left unterminated.
template <std::size_t kSize>
std::string text_of(const std::array<char, kSize>& buffer) {
  return {buffer.begin(), std::ranges::find(buffer, '\0')};
}

Finding corruption() { return {FailureKind::Memory, "corrupted the memory of its process"}; }

}  // namespace

Supervisor::Supervisor(const SearchConfig& config)
    : config_(config), shared_results_(make_in_shared_memory<SharedResults>()) {}

void Supervisor::send(const Request& request) {
  shared_results_->count = 0;
  shared_results_->stop = false;
  if (!worker_) {
    std::construct_at(&shared_results_->activity);
    recent_output_.clear();
    worker_ = std::make_unique<Worker>(
        [&](const Channel& channel) { serve(config_, *shared_results_, channel); },
        config_.console);
  }
  shared_results_->activity.position = request.batch.first;
  batch_ = request.batch;
  last_position_ =
      batch_.first +
      (batch_.count > 0 ? (batch_.count - 1) * config_.streams[batch_.stream].step : 0);
  last_check_ = Clock::now();
  worker_->send(encode(request));
}

bool Supervisor::has_sound_records() const {
  const auto is_sound = [&](const Record& record) {
    const Summary& summary = record.summary;
    const std::size_t known = config_.rules.known.size();
    return record.op == config_.streams[batch_.stream].generator.op && record.features.is_sound() &&
           (record.kernel == -1 || std::ranges::count(batch_.kernels, record.kernel) > 0) &&
           summary.status <= Status::Malformed && summary.covering.is_sound(known) &&
           summary.known >= -1 && std::cmp_less(summary.known, known);
  };
  const std::size_t count = shared_results_->count;
  return count <= batch_.count * batch_.kernels.size() &&
         std::ranges::all_of(std::span(shared_results_->records).first(count), is_sound);
}

Supervisor::Event Supervisor::poll(std::chrono::milliseconds wait) {
  const std::optional<WorkerEvent> event = worker_->try_receive(wait);
  if (!event) {
    std::optional<Finding> limit = check_limits();
    if (!limit) return {};
    abort_kernel();
    return end_worker(std::move(limit));
  }
  if (event->kind == WorkerEvent::Kind::Died) return end_worker(std::nullopt, event->text);
  try {
    auto reply = decode<Reply>(event->text);
    return reply.is_last && !has_sound_records() ? Event(end_worker(corruption()))
                                                 : Event(std::move(reply));
  } catch (const std::exception&) {
    return end_worker(corruption());
  }
}

void Supervisor::abort_kernel() {
  const Activity& activity = shared_results_->activity;
  if (activity.phase == Phase::Running && worker_->signal_member(activity.process, SIGABRT))
    wait_for_any(std::array{worker()}, 25 * kWatchPeriod);
}

std::optional<Finding> Supervisor::check_limits() {
  if (config_.under_gdb || worker_->has_debugger()) return std::nullopt;
  const Clock::time_point now = Clock::now();
  if (now - last_check_ < kWatchPeriod / 2) return std::nullopt;
  last_check_ = now;

  const Activity& activity = shared_results_->activity;
  const std::uint64_t heartbeat = activity.heartbeat;
  const std::int64_t resident = worker_->resident_bytes();
  const bool is_kernel = activity.phase == Phase::Running;
  const std::int64_t elements = activity.elements;
  if (std::exchange(last_heartbeat_, heartbeat) != heartbeat || heartbeat != activity.heartbeat) {
    worker_->watchdog().note_progress();
    resident_before_ = resident;
    // Some of this output may come from the call that is now running.
    recent_output_ = worker_->take_output();
  }

  if (worker_->is_setting_up()) {
    worker_->watchdog().note_progress();
    resident_before_ = resident;
  }

  const int cut = short_limits_ && is_kernel ? 10 : 1;
  // A first call on a GPU may load libraries as large as cuBLAS and cuDNN.
  const std::int64_t gibibytes = config_.kernel_options.device.empty() ? 1 : 4;
  const std::int64_t allowed_growth = ((gibibytes << 30) + 64 * elements) / cut;
  if (is_kernel && resident - resident_before_ > allowed_growth) {
    return Finding{FailureKind::Memory,
                   fmt::format("allocated more than {} MiB in one call", allowed_growth >> 20)};
  }
  if (resident > std::max(config_.memory_budget, std::int64_t{2} << 30)) {
    return Finding{FailureKind::Memory,
                   fmt::format("grew to {} MiB, past --memory", resident >> 20)};
  }
  const auto kernel = static_cast<std::size_t>(activity.kernel);
  const bool is_known = is_kernel && kernel < config_.kernels.size();
  const bool is_simulated = is_known && config_.kernels[kernel].simulated;
  const Seconds usual = is_known && !config_.kernels[kernel].interpreter.empty()
                            ? interpreter_timeout(elements)
                            : default_timeout(elements) * (is_simulated ? kSimulatorSlowdown : 1) +
                                  (worker_->has_compiler() ? kCompileTime : 0s);
  const Seconds timeout = is_kernel ? Seconds(config_.timeout.value_or(usual.count())) / cut
                                    : 120s + default_timeout(elements);
  if (worker_->watchdog().stalled_time() > timeout) {
    return Finding{FailureKind::Hang,
                   fmt::format("gave no result within {:.3g} s", timeout.count())};
  }
  return std::nullopt;
}

WorkerDeath Supervisor::end_worker(std::optional<Finding> limit, const std::string& ending) {
  worker_->stop();
  const std::string output = std::exchange(recent_output_, {}) + worker_->take_output();
  worker_.reset();

  Activity& activity = shared_results_->activity;
  // A kernel can overwrite shared memory.
  if (activity.kernel < -1 || activity.kernel >= std::ssize(config_.kernels) ||
      activity.phase > Phase::Checking || activity.fatal_kind > FailureKind::AcceptedInvalid ||
      !activity.covering.is_sound(config_.rules.known.size()) || activity.position < batch_.first ||
      activity.position > last_position_) {
    std::construct_at(&activity);
    activity.phase = Phase::Checking;
    activity.kernel = batch_.kernels.front();
    activity.position = batch_.first;
    limit = corruption();
  }
  Outcome outcome{.summary = {.status = Status::Failed},
                  .after_refill = activity.after_refill,
                  .hit_limit = limit.has_value(),
                  .validity = text_of(activity.validity),
                  .stack = text_of(activity.stack)};
  if (limit) {
    outcome.finding = std::move(*limit);
  } else if (const std::string place = text_of(activity.guard_fault); !place.empty()) {
    outcome.finding = {FailureKind::Memory, "read or wrote " + place};
  } else if (const std::string fault = text_of(activity.fatal_fault); !fault.empty()) {
    outcome.finding = {activity.fatal_kind, fault};
  } else {
    outcome.finding = {FailureKind::Crash, ending};
  }
  if (activity.after_refill) outcome.finding.message += ", on a second call with other values";
  if (!output.empty())
    outcome.finding.message +=
        (output.starts_with("Python's stack") ? ".\n" : ". It last printed:\n") + output;
  if (activity.phase == Phase::Running || activity.phase == Phase::Checking) {
    outcome.summary.covering = activity.covering;
    match_known(config_.rules.known, outcome);
  }
  return {activity.phase, activity.kernel, activity.position, std::move(outcome)};
}

std::optional<Outcome> Supervisor::run_case(const Case& test_case, int kernel,
                                            Clock::time_point deadline, int repeat,
                                            RunMode run_mode, bool with_table) {
  return ask({{.kernels = {kernel}},
              to_string(test_case),
              run_mode,
              with_table,
              static_cast<std::uint64_t>(repeat)},
             deadline);
}

std::string Supervisor::write_test(const Case& test_case, int kernel, const Outcome& failed,
                                   Clock::time_point deadline) {
  if (failed.is_about_bits ||
      !config_.registry->backends.find(config_.kernels.at(kernel).spec).takes_path)
    return "";
  const Finding& finding = failed.finding;
  const bool may_be_allocated =
      finding.kind == FailureKind::Memory || finding.kind == FailureKind::Nan;
  // A test can guard only what is allocated from Python.
  if (finding.message.find("that it allocated") != std::string::npos &&
      !config_.kernels.at(kernel).spec.starts_with("python:"))
    return "";
  const std::optional<Outcome> outcome =
      ask({.batch = {.kernels = {kernel}},
           .single_case = to_string(test_case),
           .wants_test = true,
           .focus = {failed.worst_output, failed.worst_position, may_be_allocated}},
          deadline);
  return outcome ? outcome->table : "";
}

std::optional<Outcome> Supervisor::ask(const Request& request, Clock::time_point deadline) {
  if (Clock::now() >= deadline || interrupted()) return std::nullopt;
  send(request);
  std::optional<Debugger> debugger;
  while (Clock::now() < deadline && !interrupted()) {
    const bool was_left = debugger && debugger->has_ended();
    auto event = poll(was_left ? 10 * kWatchPeriod : kWatchPeriod);
    if (auto* reply = std::get_if<Reply>(&event)) {
      if (reply->debugged_process != 0) {
        debugger.emplace(reply->debugged_process);
        continue;
      }
      // That returns gdb to its prompt.
      if (debugger) restart();
      return std::move(reply->outcome);
    }
    if (was_left && worker_ && shared_results_->activity.heartbeat == 0)
      throw UsageError("gdb ended before the kernel ran. Type `continue` in it to run the case.");
    if (auto* death = std::get_if<WorkerDeath>(&event)) {
      if (shared_results_->activity.in_earlier_case) return Outcome{};
      // If no kernel has run yet, the cause is the case or the oracle.
      if (death->kernel < 0) death->outcome.summary.status = Status::Malformed;
      return std::move(death->outcome);
    }
  }
  restart();
  return std::nullopt;
}

}  // namespace assay::fuzz
