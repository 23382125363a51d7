#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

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

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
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
  const std::string shown =
      live_ ? fmt::format("{}{}", kClearLine, line.substr(0, terminal_width() - 1)) : line + "\n";
  std::fputs(shown.c_str(), stderr);
}

}  // namespace assay::cli
