#pragma once

#include "backends/python/host.hpp"
#include "cli/grade/answer.hpp"
#include "reports/merge.hpp"

// Runs one step of many answers, each in a process of its own, within limits of time and memory.
namespace assay::cli::grading {

struct Step {
  std::string name;  ///< For the progress line, such as "checking".
  Report (*run)(const Pair&, GradeOptions, const ForkedChild::Send&) = nullptr;
  int jobs = 1;
  Seconds time_limit{};
  std::int64_t memory_limit = 0;  ///< For each process.
};

/// Holds the files that answers build. It is removed with this object.
class BuildFolder {
 public:
  BuildFolder();
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;
  ~BuildFolder();

  std::filesystem::path of(const Pair& pair) const;

 private:
  std::filesystem::path path_;
};

/// Updates the rows of `pairs`, and returns the reports of their runs. After an interrupt, it stops
/// the runs that have begun, and starts no more.
std::vector<reports::MergeInput> run_step(const Step& step, const std::vector<Pair*>& pairs,
                                          const GradeOptions& options,
                                          WarmInterpreters& interpreters,
                                          const BuildFolder& builds);

}  // namespace assay::cli::grading
