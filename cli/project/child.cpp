#include "cli/project/child.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <fstream>

#include "reports/files.hpp"
#include "reports/json.hpp"
#include "system/files.hpp"
#include "system/interrupt.hpp"
#include "system/subprocess.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

// The child's exit status says what the file in memory holds.
constexpr int kSentReport = 0, kSentError = 2;

bool has_project_parent = false;

/// Returns the status as waitpid does. A signal such as that of `kill` reaches only this process.
int wait_and_pass_interrupts_on(pid_t child) {
  int status = 0;
  do {
    if (interrupted()) kill(child, SIGTERM);
  } while (waitpid(child, &status, 0) < 0 && errno == EINTR);
  return status;
}

ChildResult result_of(int status, const std::string& file) {
  ChildResult result;
  if (WIFSIGNALED(status)) {
    result.error = fmt::format("its run was ended by a signal: {}", strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) == kSentReport) {
    result.report = reports::read_report(file);
  } else if (WEXITSTATUS(status) == kSentError) {
    result.error = read_text_file(file);
  } else {
    result.error = fmt::format("its run ended with status {}", WEXITSTATUS(status));
  }
  result.interrupted = interrupted() || (result.report && result.report->interrupted);
  return result;
}

}  // namespace

ChildResult run_in_child(const std::string& program, const CLI::App& command, const PlannedRun& run,
                         const std::filesystem::path& folder) {
  const int answer = memfd_create("assay-report", MFD_CLOEXEC);
  const std::string file = fmt::format("/proc/self/fd/{}", answer);
  Subprocess child{
      .words = {"/proc/self/exe", std::string(kChildArgument), file, program, command.get_name()},
      .folder = folder,
      .variables = {run.settings.variables.begin(), run.settings.variables.end()},
      .descriptors = {{answer, answer}}};
  std::ranges::move(run.words(command), std::back_inserter(child.words));
  ChildResult result;
  try {
    const pid_t process = start_subprocess(child, [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
    result = result_of(wait_and_pass_interrupts_on(process), file);
  } catch (const std::runtime_error& error) {
    result.error = error.what();
  }
  close(answer);
  return result;
}

int answer_parent(std::span<char*> arguments, const std::function<Report(std::span<char*>)>& run) {
  has_project_parent = true;
  const auto send = [file = arguments[2]](const std::string& text, int status) {
    return std::ofstream(file) << text << std::flush ? status : EXIT_FAILURE;
  };
  try {
    return send(reports::to_json(run(arguments.subspan(3))), kSentReport);
  } catch (const std::exception& error) {
    return send(error.what(), kSentError);
  }
}

ForkedChild::ForkedChild(const std::function<Report(const Send&)>& run)
    : worker_([&run](const Channel& parent) {
        catch_interrupts();
        const Send send = [&](const Report& report) { parent.send(reports::to_json(report)); };
        send(run(send));
        parent.send("");
      }) {}

std::optional<ChildResult> ForkedChild::try_finish() {
  while (const std::optional<WorkerEvent> event = worker_.try_receive({})) {
    if (event->kind != WorkerEvent::Kind::Message) {
      result_.error = "its run was lost: " + event->text;
      return result_;
    }
    if (event->text.empty()) return result_;
    result_.report = reports::parse_json(event->text);
    result_.interrupted = result_.report->interrupted;
  }
  return std::nullopt;
}

/// After a traceback, the last two lines give the exception and the advice.
std::string on_one_line(const std::string& error) {
  std::vector<std::string> lines = CLI::detail::split(error, '\n');
  std::erase_if(lines, [](const std::string& each) {
    return each.empty() || each.starts_with(' ') || each.starts_with("Traceback ");
  });
  if (lines.size() > 3) lines.erase(lines.begin() + 1, lines.end() - 2);
  std::string line = fmt::to_string(fmt::join(lines, " "));
  // A report ends it with a full stop.
  if (line.ends_with('.') || line.ends_with('?')) line.pop_back();
  return line;
}

bool is_project_child() { return has_project_parent; }

}  // namespace assay::cli
