#include "bench/timing/timing_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "system/interrupt.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

/// For loading kernels, filling inputs and running the oracle.
constexpr double kPreparationSeconds = 600;

Subprocess program_of(const WorkerSetup& setup) {
  Subprocess program{{setup.program, kWorkerSubcommand}, setup.folder};
  if (setup.warm_socket < 0) return program;
  program.words.push_back("--warm=" + std::to_string(setup.warm_socket));
  program.descriptors.emplace_back(setup.warm_socket, setup.warm_socket);
  return program;
}

}  // namespace

TimingProcess::TimingProcess(const WorkerSetup& setup)
    : worker_(program_of(setup)),
      timeout_seconds_(setup.timeout_seconds),
      wants_device_(!setup.kernel_options.device.empty() && !setup.kernels.empty()) {
  worker_.send(encode(Request{.action = "start",
                              .kernels = setup.kernels,
                              .gpu_peers = setup.gpu_peers,
                              .declared_peers = setup.declared_peers,
                              .peers = setup.peers,
                              .kernel_options = setup.kernel_options,
                              .known_files = setup.known_files,
                              .allowances = setup.allowances,
                              .where = setup.where,
                              .takes_notices = true}));
}

void TimingProcess::wait_until_started() {
  const Reply reply = receive(false);
  if (!reply.error.empty()) throw UsageError(reply.error);
  kernels_ = reply.kernels;
  is_timed_by_events_ = reply.is_timed_by_events;
  // Checked on this side, because the worker of an earlier release ignores the device.
  if (wants_device_ && std::ranges::all_of(kernels_, &std::string::empty, &KernelInfo::device))
    throw UsageError(kNoKernelTakesDevice);
}

Reply TimingProcess::try_ask(const Request& request) {
  if (paused_) worker_.signal_group(SIGCONT);
  paused_ = false;
  worker_.send(encode(request));
  return receive(request.action == "time" || request.action == "run");
}

Reply TimingProcess::ask(const Request& request) {
  Reply reply = try_ask(request);
  if (!reply.error.empty()) throw UsageError(reply.error);
  return reply;
}

void TimingProcess::pause() {
  if (!paused_) worker_.signal_group(SIGSTOP);
  paused_ = true;
}

Reply TimingProcess::receive(bool runs_kernel) {
  const Seconds timeout(runs_kernel ? timeout_seconds_ : kPreparationSeconds);
  WorkerEvent event = worker_.receive(timeout);
  for (; event.kind == WorkerEvent::Kind::Message; event = worker_.receive(timeout)) {
    Reply reply = decode_reply(event.text);
    worker_.note_set_up(reply.is_setting_up);
    if (reply.is_notice) continue;
    alive_ = !reply.is_fatal;
    if (!alive_) worker_.stop();
    return reply;
  }
  alive_ = false;
  const bool has_died = event.kind == WorkerEvent::Kind::Died;
  std::string message = has_died ? event.text : "no result within the timeout";
  if (const std::string output = worker_.take_output(); !output.empty()) message += "\n" + output;
  if (!runs_kernel) return {.error = "the timing process failed: " + message};
  return {.finding = Finding{has_died ? FailureKind::Crash : FailureKind::Hang, message}};
}

}  // namespace assay::bench
