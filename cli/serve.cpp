#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <sstream>

#include "backends/python/host.hpp"
#include "cli/commands.hpp"
#include "system/channel.hpp"
#include "system/usage_error.hpp"

// For the Python package: runs command lines without loading LibTorch or importing torch for each.
// python/assay/api/engine.py sends the requests, over the socket that is stdin.
namespace assay::cli {
namespace {

/// Paths and arguments arrive separated by NUL, since they need not be UTF-8.
struct ServedCommand {
  std::string folder;
  std::string stdout_file;
  std::string stderr_file;
  std::vector<std::string> words{"assay"};

  explicit ServedCommand(const std::string& message) {
    std::istringstream fields(message);
    for (std::string* field : {&folder, &stdout_file, &stderr_file})
      std::getline(fields, *field, '\0');
    for (std::string word; std::getline(fields, word, '\0');) words.push_back(word);
  }
};

[[noreturn]] void become_command(ServedCommand command) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  constexpr int kCannotStart = 2;
  if (std::freopen("/dev/null", "r", stdin) == nullptr ||
      std::freopen(command.stdout_file.c_str(), "w", stdout) == nullptr ||
      std::freopen(command.stderr_file.c_str(), "w", stderr) == nullptr ||
      chdir(command.folder.c_str()) != 0) {
    std::perror("assay");
    std::exit(kCannotStart);
  }
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  std::vector<char*> arguments;
  arguments.reserve(command.words.size());
  for (std::string& word : command.words) arguments.push_back(word.data());
  std::exit(run_program(static_cast<int>(arguments.size()), arguments.data()));
}

/// The exit status, or minus the signal. Nothing if the caller has gone, or has given up the run.
std::optional<int> wait_for_command(pid_t process, const Channel& caller) {
  constexpr int kPollMilliseconds = 2;
  int status = 0;
  while (waitpid(process, &status, WNOHANG) == 0) {
    pollfd closed{caller.descriptor(), POLLRDHUP, 0};
    if (poll(&closed, 1, kPollMilliseconds) <= 0) continue;
    // As after Ctrl-C, so that the command stops its workers and removes their files.
    kill(process, SIGINT);
    wait_for_exit(process);
    return std::nullopt;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int serve(const KernelOptions& options) {
  const Channel caller(STDIN_FILENO);
  const WarmInterpreters interpreters(options);
  while (const std::optional<std::string> message = caller.receive()) {
    const pid_t process = fork();
    if (process < 0) throw UsageError("cannot start a run: the system refused a new process");
    if (process == 0) become_command(ServedCommand(*message));
    const std::optional<int> status = wait_for_command(process, caller);
    if (!status) break;
    caller.send(std::to_string(*status));
  }
  return 0;
}

}  // namespace

Action define_serve(CLI::App& command) {
  const auto options = std::make_shared<KernelOptions>();
  command.add_flag("--without-torch", options->numpy);
  return [options](Report& /*report*/) { return serve(*options); };
}

}  // namespace assay::cli
