#pragma once

#include <sys/types.h>

#include <string>

namespace assay::bench {

/// A commit of the current folder's repository, in a temporary git worktree. The user's own files,
/// index and branches are not touched.
class Checkout {
 public:
  /// Throws UsageError.
  explicit Checkout(const std::string& ref);

  const std::string& commit() const { return commit_; }
  const std::string& root() const { return root_; }
  /// The top folder of the user's own working tree.
  const std::string& users_root() const { return users_root_; }
  /// The folder in this worktree that corresponds to the user's current folder.
  const std::string& folder() const { return folder_; }

 private:
  /// A process that removes the worktree when its pipe closes, which works even if assay is killed.
  class WorktreeRemover {
   public:
    WorktreeRemover() = default;
    WorktreeRemover(const WorktreeRemover&) = delete;
    WorktreeRemover& operator=(const WorktreeRemover&) = delete;
    ~WorktreeRemover();

    void start(const std::string& worktree);

   private:
    pid_t process_ = -1;
    int pipe_ = -1;
  };

  std::string commit_;
  std::string root_;
  std::string users_root_;
  std::string folder_;
  WorktreeRemover remover_;
};

}  // namespace assay::bench
