#include "system/subprocess.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/process.hpp>

#include "system/usage_error.hpp"

namespace assay {
namespace {

namespace process = boost::process::v2;

/// Boost.Process calls the first function before it forks, and the second in the new process.
struct ChildSetUp {
  const Subprocess& subprocess;
  const std::function<void()>& before_exec;

  template <class... Unused>
  process::error_code on_setup(process::posix::default_launcher& launcher, Unused&&...) const {
    for (const auto& [ours, theirs] : subprocess.descriptors)
      launcher.fd_whitelist.push_back(theirs);
    return {};
  }

  template <class... Unused>
  process::error_code on_exec_setup(process::posix::default_launcher& launcher, Unused&&...) const {
    if (before_exec) before_exec();
    for (const auto& [name, value] : subprocess.default_variables) {
      setenv(name.c_str(), value.c_str(), 0);
    }
    for (const auto& [name, value] : subprocess.variables) setenv(name.c_str(), value.c_str(), 1);
    for (const std::string& name : subprocess.removed_variables) unsetenv(name.c_str());
    launcher.env = environ;
    const auto pass_on = [](const std::pair<int, int>& descriptor) {
      const auto [ours, theirs] = descriptor;
      return dup2(ours, theirs) >= 0 && fcntl(theirs, F_SETFD, 0) == 0;
    };
    if (std::ranges::all_of(subprocess.descriptors, pass_on) &&
        (subprocess.folder.empty() || chdir(subprocess.folder.c_str()) == 0)) {
      return {};
    }
    return {errno, boost::system::system_category()};
  }
};

}  // namespace

pid_t start_subprocess(const Subprocess& subprocess, const std::function<void()>& before_exec) {
  const std::string& name = subprocess.words.front();
  const process::filesystem::path program =
      name.find('/') != std::string::npos ? name : process::environment::find_executable(name);
  const std::vector arguments(subprocess.words.begin() + 1, subprocess.words.end());
  boost::asio::io_context context;
  try {
    process::process child(context, program, arguments, ChildSetUp{subprocess, before_exec});
    const pid_t id = child.id();
    child.detach();
    return id;
  } catch (const boost::system::system_error& error) {
    throw UsageError(fmt::format("cannot run '{}': {}", name, error.code().message()));
  }
}

int wait_for_exit(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace assay
