#include "bench/gate/checkout.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "system/command.hpp"
#include "system/subprocess.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

std::string git(std::vector<std::string> words, const std::string& if_it_fails) {
  // Git hooks are disabled, because the user wrote them for their own checkouts.
  words.insert(words.begin(), {"git", "-c", "core.hooksPath=/dev/null"});
  const CommandResult result = run_command(words);
  if (result.succeeded) return result.output;
  throw UsageError(if_it_fails + (result.last_error.empty() ? "" : " (" + result.last_error + ")"));
}

std::string make_temporary_folder() {
  const char* parent = std::getenv("TMPDIR");
  std::string path = parent != nullptr && *parent == '/' ? parent : "/tmp";
  path += "/assay-baseline-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw UsageError("cannot create " + path + ": " + std::strerror(errno));
  }
  return path;
}

}  // namespace

void Checkout::WorktreeRemover::start(const std::string& worktree) {
  // Git refuses to remove a half-made worktree, but accepts one whose folder is already deleted.
  constexpr const char* kScript = R"(
    exec >/dev/null 2>&1
    read -r _
    unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
    chmod -R u+w "$1"
    rm -rf "$1"
    git worktree remove --force --force "$1")";
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw UsageError(std::string("cannot create a pipe: ") + std::strerror(errno));
  }
  // The process gets its own session, so that Ctrl-C does not reach it.
  process_ = start_subprocess({.words = {"/bin/sh", "-c", kScript, "sh", worktree},
                               .descriptors = {{ends[0], STDIN_FILENO}}},
                              setsid);
  close(ends[0]);
  pipe_ = ends[1];
}

Checkout::WorktreeRemover::~WorktreeRemover() {
  if (process_ < 0) return;
  close(pipe_);
  wait_for_exit(process_);
}

Checkout::Checkout(const std::string& ref) {
  const std::string prefix =
      git({"rev-parse", "--show-prefix"}, "--baseline git:REF works only inside a git repository");
  commit_ = git({"rev-parse", "--quiet", "--verify", "--end-of-options", ref + "^{commit}"},
                "this repository has no commit '" + ref +
                    "'. Check the name, or fetch more history if the clone is shallow.");
  users_root_ = git({"rev-parse", "--show-toplevel"}, "cannot find the repository's top folder");
  root_ = make_temporary_folder();
  remover_.start(root_);
  git({"worktree", "add", "--quiet", "--detach", root_, commit_}, "cannot check out '" + ref + "'");
  folder_ = root_ + "/" + prefix;
  if (access(folder_.c_str(), F_OK) != 0) {
    throw UsageError("'" + ref + "' has no folder " + prefix +
                     ". Run the gate from a folder that both commits have.");
  }
}

}  // namespace assay::bench
