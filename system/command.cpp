#include "system/command.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "system/files.hpp"
#include "system/interrupt.hpp"
#include "system/worker.hpp"

namespace assay {
namespace {

/// Sends the command's stdout if it succeeds, and nothing otherwise.
void run_and_report(const Subprocess& command, const Channel& channel, bool echo) {
  // If assay is killed outright, the whole process group must end, and not just this process.
  std::signal(SIGTERM, [](int) {
    std::signal(SIGTERM, SIG_DFL);
    kill(-getpid(), SIGTERM);
  });
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const int output = memfd_create("assay-stdout", MFD_CLOEXEC);
  if (!echo) dup2(output, STDOUT_FILENO);
  // A command that read the terminal from its own process group would be stopped.
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (wait_for_exit(start_subprocess(command)) == 0) {
    channel.send(read_text_file("/proc/self/fd/" + std::to_string(output)));
  }
}

std::string without_last_line_breaks(std::string text) {
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

CommandResult run_command(const std::vector<std::string>& words, const std::string& folder,
                          bool echo) {
  // Inside a git hook these variables name the user's checkout, which git would then write to.
  const Subprocess command{.words = words,
                           .folder = folder,
                           .removed_variables = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}};
  const Worker::OutputSink show = [](std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
  };
  Worker worker([&](const Channel& channel) { run_and_report(command, channel, echo); },
                echo ? show : nullptr);
  std::optional<WorkerEvent> event;
  while (!event) {
    event = worker.try_receive(kWatchPeriod);
    if (interrupted()) {
      // Ninja gives each compiler its own process group, and stops them only after SIGTERM.
      worker.signal_group(SIGTERM);
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      throw Interrupted();
    }
  }
  const std::string printed = worker.take_output();
  const std::string errors = echo ? "" : without_last_line_breaks(printed);
  const bool succeeded = event->kind == WorkerEvent::Kind::Message;
  return {succeeded, succeeded ? without_last_line_breaks(event->text) : "",
          errors.substr(errors.rfind('\n') + 1)};
}

}  // namespace assay
