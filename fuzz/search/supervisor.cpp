#include "fuzz/search/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "fuzz/search/serve.hpp"
#include "fuzz/trial/known_entries.hpp"
#include "harness/case/case_text.hpp"
#include "harness/worker/interrupt.hpp"
#include "harness/worker/shared_object.hpp"

namespace assay::fuzz {
namespace {

using namespace std::chrono_literals;

/// Added to the default timeout of kernels that may compile as they run.
constexpr Seconds kCompileTime{120};

/// Ten microseconds for an element is some hundred times what the reference kernels take.
Seconds default_timeout(std::int64_t elements) {
  return Seconds(std::min(3 + 1e-5 * static_cast<double>(elements), 1800.0));
}

/// On narrow bags, the simulator itself takes about ten microseconds for an index.
constexpr int kSimulatorSlowdown = 20;

/// Text that a dying worker may have left unterminated.
template <std::size_t kSize>
std::string text_of(const std::array<char, kSize>& buffer) {
  return {buffer.begin(), std::ranges::find(buffer, '\0')};
}

bool is_ready(const Worker& worker, std::chrono::milliseconds limit) {
  return wait_for_any(std::array{&worker}, limit);
}

}  // namespace

Supervisor::Supervisor(const Plan& plan) : plan_(plan), ledger_(make_in_shared_memory<Ledger>()) {}

void Supervisor::send(const Request& request) {
  ledger_->count = 0;
  ledger_->stop = false;
  if (!worker_) {
    std::construct_at(&ledger_->activity);
    recent_output_.clear();
    worker_ =
        std::make_unique<Worker>([&](const Channel& channel) { serve(plan_, *ledger_, channel); });
  }
  ledger_->activity.position = request.batch.first;
  last_check_ = Clock::now();
  stalled_ = 0s;
  // If the worker is gone, the next poll finds that out.
  worker_->channel().send(encode(request));
}

std::variant<std::monostate, Reply, Loss> Supervisor::poll() {
  if (!is_ready(*worker_, 0ms)) {
    if (auto limit = check_limits()) return lose_worker(std::move(limit));
    return {};
  }
  const auto bytes = worker_->channel().receive();
  try {
    if (bytes) return decode<Reply>(*bytes);
  } catch (const std::exception&) {
    return lose_worker(Finding{FailureKind::Memory, "corrupted the memory of its process"});
  }
  return lose_worker(std::nullopt);
}

std::optional<Finding> Supervisor::check_limits() {
  const Clock::time_point now = Clock::now();
  if (now - last_check_ < kWatchPeriod / 2) return std::nullopt;
  // Time in which this process did not run either, as when both were suspended, is no hang.
  stalled_ += std::min<Seconds>(now - std::exchange(last_check_, now), 5 * kWatchPeriod);

  const Activity& activity = ledger_->activity;
  const std::uint64_t heartbeat = activity.heartbeat;
  const std::int64_t resident = worker_->resident_bytes();
  const bool is_kernel = activity.phase == Phase::Running;
  const std::int64_t elements = activity.elements;
  if (std::exchange(last_heartbeat_, heartbeat) != heartbeat || heartbeat != activity.heartbeat) {
    stalled_ = 0s;
    resident_before_ = resident;
    // Some of it may be from the call that is now running.
    recent_output_ = worker_->take_output();
  }

  const int cut = impatient_ && is_kernel ? 10 : 1;
  const std::int64_t allowed_growth = ((std::int64_t{1} << 30) + 64 * elements) / cut;
  if (is_kernel && resident - resident_before_ > allowed_growth) {
    return Finding{FailureKind::Memory,
                   fmt::format("allocated more than {} MiB in one call", allowed_growth >> 20)};
  }
  if (resident > std::max(plan_.memory_budget, std::int64_t{2} << 30)) {
    return Finding{FailureKind::Memory,
                   fmt::format("grew to {} MiB, past --memory", resident >> 20)};
  }
  const bool is_simulated = is_kernel && plan_.kernels.at(activity.kernel).simulated;
  const Seconds usual = default_timeout(elements) * (is_simulated ? kSimulatorSlowdown : 1) +
                        (worker_->has_compiler() ? kCompileTime : 0s);
  const Seconds timeout = is_kernel ? Seconds(plan_.timeout.value_or(usual.count())) / cut
                                    : 120s + default_timeout(elements);
  if (stalled_ > timeout) {
    return Finding{FailureKind::Hang,
                   fmt::format("gave no result within {:.3g} s", timeout.count())};
  }
  return std::nullopt;
}

Loss Supervisor::lose_worker(std::optional<Finding> limit) {
  const std::string end = worker_->stop();
  const std::string output = std::exchange(recent_output_, {}) + worker_->take_output();
  worker_.reset();

  const Activity& activity = ledger_->activity;
  Outcome outcome{.summary = {.status = Status::Failed},
                  .after_refill = activity.after_refill,
                  .hit_limit = limit.has_value(),
                  .validity = text_of(activity.validity)};
  if (limit) {
    outcome.finding = std::move(*limit);
  } else if (const std::string place = text_of(activity.guard_fault); !place.empty()) {
    outcome.finding = {FailureKind::Memory, "read or wrote " + place};
  } else if (const std::string fault = text_of(activity.fatal_fault); !fault.empty()) {
    outcome.finding = {activity.fatal_kind, fault};
  } else {
    outcome.finding = {FailureKind::Crash, end};
  }
  if (activity.after_refill) outcome.finding.message += ", on a second call with other values";
  if (!output.empty()) outcome.finding.message += ". It last printed:\n" + output;
  if (activity.phase == Phase::Running || activity.phase == Phase::Checking) {
    outcome.summary.covering = activity.covering;
    match_known(plan_.rules.known, outcome);
  }
  return {activity.phase, activity.kernel, activity.position, std::move(outcome)};
}

std::optional<Outcome> Supervisor::examine(const Case& spec, int kernel, Clock::time_point deadline,
                                           int repeat, Depth depth, bool with_table) {
  if (Clock::now() >= deadline || interrupted()) return std::nullopt;
  send({{.kernels = {kernel}},
        to_string(spec),
        depth,
        with_table,
        static_cast<std::uint64_t>(repeat)});
  while (Clock::now() < deadline && !interrupted()) {
    is_ready(*worker_, kWatchPeriod);
    auto event = poll();
    if (auto* reply = std::get_if<Reply>(&event)) return std::move(reply->outcome);
    if (auto* loss = std::get_if<Loss>(&event)) {
      if (ledger_->activity.priming) return Outcome{};
      // Before any kernel has run, it can only be the case or the oracle.
      if (loss->kernel < 0) loss->outcome.summary.status = Status::Malformed;
      return std::move(loss->outcome);
    }
  }
  restart();
  return std::nullopt;
}

}  // namespace assay::fuzz
