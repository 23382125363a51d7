#include "bench/timing/loaded_row.hpp"

#include <fmt/format.h>
#include <omp.h>

#include "bench/timing/ceiling.hpp"
#include "harness/bounds/error_model.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/in_place.hpp"
#include "harness/edit/values.hpp"
#include "system/machine.hpp"

namespace assay::bench {
namespace {

/// Bounds within this share of the values need no second check.
constexpr double kTightEnough = 0x1p-13;

void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
  // No exception may leave a parallel region.
  std::vector<std::exception_ptr> errors(count);
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < count; ++i) {
    try {
      work(i);
    } catch (...) {
      errors[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace

LoadedRow::LoadedRow(const Request& load, const OpSet& ops, const Allowances& allowances,
                     const KnownFailures& known, const Where& where)
    : allowances_(allowances),
      known_(known),
      where_(where),
      case_(parse_case(load.case_text, ops)),
      layout_(load.layout),
      memory_(load.memory, layout_.bytes, layout_.input_bytes),
      input_sets_(lay_out(case_, layout_, memory_.data())) {
  memory_.set_writable(layout_.input_bytes, false);
}

Traffic LoadedRow::fill() {
  omp_set_num_threads(available_cores());
  memory_.set_writable(layout_.input_bytes, true);
  fill_input_sets(case_, input_sets_);
  memory_.set_writable(layout_.input_bytes, false);
  traffic_ = measure_traffic(input_sets_);
  return traffic_;
}

void LoadedRow::swap() {
  memory_.set_writable(layout_.input_bytes, true);
  swap_first_input_sets(input_sets_);
  change_few_elements(input_sets_.front(), changes_++);
  memory_.set_writable(layout_.input_bytes, false);
  // A PreparedCall may hold its own copy of the old values, as on a device.
  prepared_.clear();
  judge_.reset();
}

void LoadedRow::tighten() {
  omp_set_num_threads(available_cores());
  prepared_.clear();
  judge_.reset();
  case_ = with_tight_values(case_);
  is_tight_ = true;
  memory_.set_writable(layout_.input_bytes, true);
  fill_input_set(input_sets_.front());
  memory_.set_writable(layout_.input_bytes, false);
}

void LoadedRow::refresh_copies() const {
  for (const auto& [kernel, prepared] : prepared_) {
    for (const PreparedCall& call : prepared.input_sets) {
      if (call.refresh) call.refresh();
    }
  }
}

Reply LoadedRow::reply_with(const Kernel& kernel, const std::optional<Finding>& finding) const {
  const KnownFailure* known =
      finding ? find_known(known_, kernel.spec(), input_sets_.front(), finding->kind) : nullptr;
  return {.finding = finding,
          .known_reason = known != nullptr ? known->reason : "",
          .case_text = is_tight_ && finding ? to_string(case_) : ""};
}

template <class Use>
Reply LoadedRow::with_prepared_calls(Kernel& kernel, int threads, const Use& use) {
  omp_set_num_threads(threads);
  try {
    Prepared& prepared = prepared_[&kernel];
    if (prepared.threads != threads) {
      const std::optional<Support> support = kernel.support(*case_.op);
      if (!support) return {.declined = "it lacks the op"};
      if (const auto reason = why_unsupported(*support, case_)) return {.declined = *reason};
      if (const auto reason = where_.why_outside(input_sets_.front())) return {.declined = *reason};
      prepared = {};
      for (const Call& call : input_sets_) prepared.input_sets.push_back(kernel.prepare(call));
      prepared.threads = threads;
    }
    return use(prepared.input_sets);
  } catch (const Declined& declined) {
    return {.declined = *declined.what() != '\0' ? declined.what() : "it gave no reason"};
  } catch (const FatalFault& fault) {
    Reply reply = reply_with(kernel, Finding{fault.kind(), fault.what()});
    reply.is_fatal = true;
    return reply;
  } catch (const std::exception& error) {
    return reply_with(kernel, Finding{FailureKind::Error, error.what()});
  }
}

Reply LoadedRow::time(Kernel& kernel, int threads, const Burst& burst) {
  return with_prepared_calls(kernel, threads, [&](const std::vector<PreparedCall>& calls) {
    // Tables keep their updates from call to call, as in training. Restoring a table would take far
    // longer than the call, and restoring only its rows would bring them into the cache.
    const bool restores = case_.op->overwritten > 0 && !updates_tables(case_);
    const auto restore = [&](std::size_t set) { restore_overwritten(input_sets_[set]); };
    Reply reply{.seconds =
                    restores ? time_each_call(calls, burst, restore) : time_burst(calls, burst)};
    reply.waits_for_host = calls.front().waits_for_host && calls.front().waits_for_host();
    return reply;
  });
}

Reply LoadedRow::run(Kernel& kernel, int threads) {
  poison_outputs(input_sets_.front());
  refresh_copies();
  return with_prepared_calls(kernel, threads, [&](const std::vector<PreparedCall>& calls) {
    // The call that is judged takes the same path as the timed ones.
    if (leaves_results_on_gpu(kernel)) {
      calls.front().run();
    } else {
      time_burst(calls, {});
    }
    results_ = calls.front().results();
    return Reply{};
  });
}

Reply LoadedRow::judge(const Kernel& kernel) {
  omp_set_num_threads(available_cores());
  // assay's own sums are blocked. Only that bounds a mean of millions of terms, on any values.
  const bool strict = allowances_.strict || (is_tight_ && kernel.is_own());
  if (!judge_ || strict != judge_allowances_.strict) {
    judge_allowances_ = allowances_;
    judge_allowances_.strict = strict;
    judge_.emplace(input_sets_.front(), judge_allowances_, available_cores(), on_all_cores);
  }
  Verdict verdict = judge_->judge(kernel, results_);
  if (verdict.finding && is_tight_)
    verdict.finding->message += ", on values that give a tighter bound than the row's";
  Reply reply = reply_with(kernel, verdict.finding);
  if (verdict.finding) return reply;
  // A fault smaller than the output's own rounding would not show on any values.
  const double resolution = std::max(kTightEnough, format_of(case_.dtype()).unit_roundoff());
  reply.is_loose =
      verdict.unproven_elements > 0 || verdict.total_bound > resolution * verdict.total_size;
  reply.proves_nothing = verdict.elements > 0 && verdict.unproven_elements == verdict.elements;
  return reply;
}

Reply LoadedRow::rerun(Kernel& kernel, int threads) {
  if (leaves_results_on_gpu(kernel)) return {};
  const Call &judged = input_sets_[0], &other = input_sets_[1];
  bool writes_outputs = false;
  Reply reply = with_prepared_calls(kernel, threads, [&](const std::vector<PreparedCall>& calls) {
    poison_outputs(other);
    refresh_copies();
    time_burst(calls, {.first_slot = 1});
    for (const TensorView& result : calls[1].results()) {
      for (const OutputView& output : other.outputs) writes_outputs |= result.data == output.data;
    }
    if (!writes_outputs) return Reply{};
    for (std::size_t i = 0; i < judged.outputs.size(); ++i)
      copy_elements(other.outputs[i], judged.outputs[i]);
    restore_overwritten(judged);
    refresh_copies();
    time_burst(calls, {});
    results_ = calls.front().results();
    return Reply{};
  });
  if (!writes_outputs || reply.finding || !reply.declined.empty()) return reply;
  Reply verdict = judge(kernel);
  if (verdict.finding) verdict.finding->message += ", when the output holds an earlier result";
  return verdict;
}

Reply LoadedRow::time_unseen_values(Kernel& kernel, int threads) {
  // An honest kernel's two calls take about as long, so noise will not fail all the tries.
  constexpr int kTries = 12;
  constexpr double kMostRatio = 1.5, kClockNoise = 5e-6;
  if (leaves_results_on_gpu(kernel)) return {};
  judge_.reset();
  return with_prepared_calls(kernel, threads, [&](const std::vector<PreparedCall>& calls) {
    const auto time_call = [&](bool on_new_values) {
      memory_.set_writable(layout_.input_bytes, true);
      if (on_new_values) change_few_elements(input_sets_.front(), changes_++);
      memory_.set_writable(layout_.input_bytes, false);
      restore_overwritten(input_sets_.front());
      // For repeated values too, so that both calls follow an upload.
      refresh_copies();
      return time_burst(calls, {});
    };
    double ratio = 0;
    for (int i = 0; i < kTries; ++i) {
      // This keeps the tries out of step with a kernel whose every other call is slow.
      if (i % 2 == 1) time_call(false);
      const double unseen = time_call(true), repeated = time_call(false);
      if (unseen <= kMostRatio * repeated + kClockNoise) return Reply{};
      ratio = i == 0 ? unseen / repeated : std::min(ratio, unseen / repeated);
    }
    return Reply{.declined = fmt::format("it takes at least {:.1f} times as long on new values as "
                                         "on repeated ones, so it must be storing results",
                                         ratio),
                 .proves_nothing = true};
  });
}

double LoadedRow::ceiling(int threads) {
  memory_.set_writable(layout_.input_bytes, true);
  return measure_ceiling(memory_.data(), layout_.bytes, traffic_, threads);
}

double LoadedRow::gpu_ceiling(const std::function<double(std::int64_t bytes)>& measure_copy) {
  // The prepared calls hold device memory, and the copy needs it.
  prepared_.clear();
  return measure_copy(traffic_.read_bytes + traffic_.written_bytes);
}

}  // namespace assay::bench
