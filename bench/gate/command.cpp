#include "bench/gate/command.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "bench/timing/timing_process.hpp"
#include "harness/worker/interrupt.hpp"
#include "harness/worker/worker.hpp"

namespace assay::bench {
namespace {

constexpr std::chrono::milliseconds kPollTime{100}, kGraceTime{500};

void run_and_report(const std::string& command, const std::string& folder, const Channel& channel) {
  // If assay is killed outright, the whole process group must go, and not just this leader of it.
  std::signal(SIGTERM, [](int) {
    std::signal(SIGTERM, SIG_DFL);
    kill(-getpid(), SIGTERM);
  });
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  channel.send(std::to_string(getpid()));
  // Inside a git hook these name the user's own checkout, which git would then write to.
  for (const char* name : {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}) unsetenv(name);
  const std::string without_input = "exec </dev/null\n" + command;
  // NOLINTNEXTLINE(bugprone-command-processor): --build is a shell command by design.
  const bool succeeded = chdir(folder.c_str()) == 0 && std::system(without_input.c_str()) == 0;
  channel.send(succeeded ? "succeeded" : "failed");
}

}  // namespace

CommandResult run_command(const std::string& command, const std::string& folder, bool echo) {
  const Worker worker([&](const Channel& channel) { run_and_report(command, folder, channel); });
  const std::array workers{&worker};
  const int group = std::stoi(worker.channel().receive().value_or("0"));

  std::string output;
  for (bool ended = false; !ended;) {
    ended = wait_for_any(workers, kPollTime);
    if (interrupted()) {
      // Ninja gives each compiler a process group of its own, and ends them only if it is asked.
      if (group > 1) kill(-group, SIGTERM);
      std::this_thread::sleep_for(kGraceTime);
      throw Interrupted();
    }
    const std::string piece = worker.take_output();
    if (piece.empty()) continue;
    if (echo) std::fputs(piece.c_str(), stderr);
    output += piece;
  }
  while (output.ends_with('\n')) output.pop_back();
  return {worker.channel().receive() == "succeeded", output.substr(output.rfind('\n') + 1)};
}

}  // namespace assay::bench
