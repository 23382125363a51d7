#pragma once

#include <chrono>
#include <string>

namespace assay::cli {

/// Shows progress on stderr: one live line on a terminal, and a plain line now and then in a pipe.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const std::string& text);

 private:
  bool live_;
  std::chrono::steady_clock::time_point last_shown_;
};

}  // namespace assay::cli
