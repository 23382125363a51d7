#include "system/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <vector>

#include "system/descendants.hpp"
#include "system/interrupt.hpp"
#include "system/shared_object.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

constexpr off_t kKeptOutputBytes = 2000;

std::function<void(bool)> set_up_listener;

Clock::time_point end_of_set_up(bool begins, std::chrono::minutes longest = kLongestSetUp) {
  return begins ? Clock::now() + longest : Clock::time_point();
}

/// glibc has sigabbrev_np only from 2.32 on. Linux numbers these alike on x86 and Arm.
std::string signal_name(int signal) {
  constexpr std::array kNames{"HUP",  "INT",  "QUIT", "ILL",  "TRAP", "ABRT", "BUS", "FPE",
                              "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM"};
  return signal <= std::ssize(kNames) ? fmt::format("SIG{}", kNames.at(signal - 1))
                                      : fmt::format("signal {} ({})", signal, strsignal(signal));
}

[[noreturn]] void fail_to_start() {
  throw UsageError(fmt::format("cannot start a worker: {}", std::strerror(errno)));
}

void become_worker(pid_t parent, int output, bool keeps_stdin = false) {
  // Its own process group shields the worker from Ctrl-C, and lets the parent kill its children.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  const rlimit no_core_dumps{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  // If memory runs out, the OOM killer should pick the worker and not the main process.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  if (const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC); nothing >= 0 && !keeps_stdin) {
    dup2(nothing, STDIN_FILENO);
  }
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // Otherwise a crash would lose what a C kernel has just printed.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
}

}  // namespace

struct Worker::Notices {
  std::array<std::atomic<pid_t>, 64> helpers{};
  std::atomic<bool> has_compiler{false};
  std::atomic<bool> has_debugger{false};
  std::atomic<Clock::time_point> end_of_set_up{};
  bool has_console = false;
};

Worker::Notices* Worker::own_notices_ = nullptr;

void Worker::count_memory_of(pid_t helper) {
  if (own_notices_ == nullptr) return;
  auto* const unused =
      std::ranges::find(own_notices_->helpers, 0, [](auto& id) { return id.load(); });
  if (unused != own_notices_->helpers.end()) *unused = helper;
}

void Worker::announce_compiler() {
  if (own_notices_ != nullptr) own_notices_->has_compiler = true;
}

void Worker::announce_set_up(bool begins, std::chrono::minutes longest) {
  if (set_up_listener) set_up_listener(begins);
  if (own_notices_ != nullptr) own_notices_->end_of_set_up = end_of_set_up(begins, longest);
}

void Worker::forward_set_up_to(std::function<void(bool)> tell) {
  set_up_listener = std::move(tell);
}

void Worker::note_set_up(bool begins) { notices_->end_of_set_up = end_of_set_up(begins); }

bool Worker::is_setting_up() const { return Clock::now() < notices_->end_of_set_up.load(); }

void Worker::announce_debugger() {
  if (has_console()) own_notices_->has_debugger = true;
}

bool Worker::has_console() { return own_notices_ != nullptr && own_notices_->has_console; }

bool Worker::has_compiler() const { return notices_->has_compiler; }

bool Worker::has_debugger() const { return notices_->has_debugger; }

Worker::Worker()
    : notices_(make_in_shared_memory<Notices>()),
      output_(memfd_create("assay-output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (output_ < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_to_start();
  }
  channel_ = Channel(ends[0]);
  workers_end_ = ends[1];
  // Appending lets the parent empty the file while the worker writes to it.
  fcntl(output_, F_SETFL, O_APPEND);
  std::fflush(nullptr);
}

Worker::Worker(const std::function<void(const Channel&)>& main, OutputSink console) : Worker() {
  console_ = std::move(console);
  notices_->has_console = console_ != nullptr;
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail_to_start();
  if (pid_ == 0) {
    close(channel_.descriptor());
    become_worker(parent, output_, notices_->has_console);
    own_notices_ = notices_.get();
    try {
      main(Channel(workers_end_));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
  setpgid(pid_, pid_);
  close(std::exchange(workers_end_, -1));
}

Worker::Worker(Subprocess program) : Worker() {
  program.descriptors.emplace_back(workers_end_, kWorkerDescriptor);
  pid_ = start_subprocess(program, [this, parent = getpid()] { become_worker(parent, output_); });
  close(std::exchange(workers_end_, -1));
}

Worker::~Worker() {
  stop();
  for (const int descriptor : {channel_.descriptor(), workers_end_, output_}) close(descriptor);
}

void Worker::send(std::string_view request) {
  watchdog_.note_progress();
  channel_.send(request);
}

std::optional<WorkerEvent> Worker::try_receive(std::chrono::milliseconds wait) {
  const bool is_ready = wait_for_any(std::array<const Worker*, 1>{this}, wait);
  collect_output();
  if (!is_ready) return std::nullopt;
  if (auto message = channel_.receive()) {
    return WorkerEvent{WorkerEvent::Kind::Message, std::move(*message)};
  }
  return WorkerEvent{WorkerEvent::Kind::Died, stop()};
}

WorkerEvent Worker::receive(Seconds timeout) {
  while (true) {
    std::optional<WorkerEvent> event = try_receive(kWatchPeriod);
    if (interrupted()) throw Interrupted();
    if (event) return std::move(*event);
    if (is_setting_up()) watchdog_.note_progress();
    if (watchdog_.stalled_time() > timeout) return {WorkerEvent::Kind::TimedOut, stop()};
  }
}

void Worker::signal_group(int signal) const {
  if (pid_ > 0) kill(-pid_, signal);
}

bool Worker::signal_member(pid_t process, int signal) const {
  return pid_ > 0 && process > 0 && getpgid(process) == pid_ && kill(process, signal) == 0;
}

std::int64_t Worker::resident_bytes() const {
  std::int64_t bytes = resident_bytes_of(pid_).all;
  for (const pid_t helper : notices_->helpers) {
    if (helper == 0) break;
    // Memory that the helper shares with the worker is already counted.
    const ResidentBytes more = resident_bytes_of(helper);
    bytes += more.all - more.shared;
  }
  return bytes;
}

std::string Worker::stop() {
  if (pid_ < 0) return "stopped";
  signal_group(SIGKILL);
  kill(pid_, SIGKILL);
  const int status = wait_for_exit(std::exchange(pid_, -1));
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return "killed by " + signal_name(WTERMSIG(status));
}

void Worker::collect_output() {
  constexpr off_t kMostBytesAtOnce = 1 << 20;
  const off_t size = lseek(output_, 0, SEEK_END);
  if (size <= collected_bytes_) return;
  const off_t first =
      std::max(collected_bytes_, size - (console_ ? kMostBytesAtOnce : kKeptOutputBytes));
  std::string text(size - first, '\0');
  text.resize(std::max<ssize_t>(pread(output_, text.data(), text.size(), first), 0));
  if (console_) console_(text);
  last_output_ += text;
  last_output_.erase(0, std::max<off_t>(std::ssize(last_output_) - kKeptOutputBytes, 0));
  collected_bytes_ = size;
  // Emptying the file can lose what is written at that moment, so it is done rarely.
  if (size > kMostBytesAtOnce && ftruncate(output_, 0) == 0) collected_bytes_ = 0;
}

std::string Worker::take_output() {
  collect_output();
  return std::exchange(last_output_, {});
}

bool wait_for_any(std::span<const Worker* const> workers, std::chrono::milliseconds limit) {
  std::vector<pollfd> descriptors;
  for (const Worker* worker : workers)
    descriptors.push_back({worker->channel().descriptor(), POLLIN, 0});
  return poll(descriptors.data(), descriptors.size(), static_cast<int>(limit.count())) > 0;
}

}  // namespace assay
