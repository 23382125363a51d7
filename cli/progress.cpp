#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "reports/terminal.hpp"
#include "reports/text/printable.hpp"

namespace assay::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kClearLine = "\r\x1b[K";

bool is_terminal() {
  const char* const terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

ProgressLine::ProgressLine()
    : live_(is_terminal()), last_shown_(std::chrono::steady_clock::now()) {}

ProgressLine::~ProgressLine() {
  if (live_) std::fputs(std::string(kClearLine).c_str(), stderr);
}

void ProgressLine::show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (live_ ? 100ms : 10000ms)) return;
  last_shown_ = now;
  const std::string line = reports::printable(text);
  // A line that wraps could not be overwritten.
  const std::size_t width = reports::columns_of(stderr).value_or(80) - 1;
  const std::string shown =
      live_ ? fmt::format("{}{}", kClearLine, line.substr(0, width)) : line + "\n";
  std::fputs(shown.c_str(), stderr);
}

}  // namespace assay::cli
