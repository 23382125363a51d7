#include "fuzz/run/crash_stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <span>
#include <sstream>

#include "system/command.hpp"
#include "system/interrupt.hpp"

// A recorded stack has a line for each frame: its offset in its file, its symbol or '?', and the
// file's path.
namespace assay::fuzz {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
constexpr int kMostFrames = 16;
/// The handler itself, and the code that returns from a handler.
constexpr int kHandlerFrames = 2;

Activity* recorded_activity = nullptr;
std::array<struct sigaction, NSIG> previous_actions;
std::atomic_flag is_recording;

Dl_info library_at(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library;
}

void write_frames(std::span<void* const> frames, std::span<char> text) {
  const void* const program = library_at(&is_recording).dli_fbase;
  bool has_left_libc = false;
  for (void* const& frame : frames) {
    // A return address is one past the call, and may be on the next source line.
    const char* const address = static_cast<const char*>(frame) - (&frame == frames.data() ? 0 : 1);
    const Dl_info library = library_at(address);
    // What follows a user's kernel is assay's own code.
    if (library.dli_fname == nullptr || (has_left_libc && library.dli_fbase == program)) return;
    const bool is_program = library.dli_fbase == program;
    has_left_libc =
        has_left_libc || (!is_program && std::strstr(library.dli_fname, "/libc.so") == nullptr);
    const auto line = fmt::format_to_n(text.data(), text.size(), "{:#x} {:.200} {}\n",
                                       address - static_cast<const char*>(library.dli_fbase),
                                       library.dli_sname != nullptr ? library.dli_sname : "?",
                                       is_program ? "assay" : library.dli_fname);
    if (line.size >= text.size()) return;
    text = text.subspan(line.size);
  }
}

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  // If several threads fault, the first one records and ends the process.
  if (is_recording.test_and_set()) sleep(1);
  std::array<void*, kHandlerFrames + kMostFrames> frames{};
  const int count = backtrace(frames.data(), frames.size());
  Activity& activity = *recorded_activity;
  if (activity.phase == Phase::Running && activity.process == getpid() && count > kHandlerFrames)
    write_frames(std::span(frames).subspan(kHandlerFrames, count - kHandlerFrames), activity.stack);
  sigaction(signal, &previous_actions.at(signal), nullptr);
  // A real fault repeats when the handler returns. A signal that was sent must be raised again.
  if (info->si_code <= 0) std::raise(signal);
}

struct Function {
  std::string name, source;
};

struct Frame {
  std::string offset, symbol, file;
  std::vector<Function> functions;  ///< Innermost first. There are several if some were inlined.
};

/// One run of addr2line for each file, since it first reads all of the file's symbols.
void find_source_lines(std::vector<Frame>& frames) {
  std::map<std::string, std::vector<Frame*>> by_file;
  for (Frame& frame : frames) by_file[frame.file].push_back(&frame);
  std::error_code unreadable;
  for (const auto& [file, members] : by_file) {
    std::vector<std::string> words{
        "addr2line",
        "--addresses",
        "--inlines",
        "--functions",
        "--demangle",
        "--exe",
        file == "assay" ? std::filesystem::read_symlink("/proc/self/exe", unreadable).string()
                        : file};
    for (const Frame* frame : members) words.push_back(frame->offset);
    std::istringstream lines(run_command(words).output);
    std::size_t frames_read = 0;
    for (std::string name, source; std::getline(lines, name);) {
      if (name.starts_with("0x")) {
        ++frames_read;
      } else if (std::getline(lines, source) && frames_read - 1 < members.size()) {
        Frame& frame = *members[frames_read - 1];
        frame.functions.push_back({name != "??" ? name : frame.symbol,
                                   source.find('?') == std::string::npos
                                       ? source.substr(0, source.find(" (discriminator"))
                                       : ""});
      }
    }
  }
}

}  // namespace

void record_fatal_stacks(Activity& activity) {
  recorded_activity = &activity;
  // The first backtrace loads a library, which a signal handler must not do.
  void* frame = nullptr;
  backtrace(&frame, 1);
  // A stack of its own lets the handler run after a stack overflow.
  static std::array<char, 256 << 10> memory;
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kFatalSignals) sigaction(signal, &action, &previous_actions.at(signal));
}

std::string describe_stack(const std::string& recorded) {
  constexpr std::size_t kLongestName = 120;
  std::vector<Frame> frames;
  std::istringstream lines(recorded);
  for (Frame frame; std::getline(lines >> frame.offset >> frame.symbol >> std::ws, frame.file) &&
                    frame.offset.starts_with("0x");)
    frames.push_back(frame);
  if (!interrupted()) find_source_lines(frames);
  std::string text;
  for (Frame& frame : frames) {
    if (frame.functions.empty()) frame.functions.push_back({frame.symbol});
    if (frame.functions.back().name.starts_with("assay::fuzz::")) break;
    const std::string place =
        std::filesystem::path(frame.file).filename().string() + "+" + frame.offset;
    for (const auto& [name, source] : frame.functions)
      text += fmt::format("\n  {} at {}", name.substr(0, kLongestName),
                          source.empty() ? place : source);
  }
  return text.empty() ? text : "\nIts stack, innermost first:" + text;
}

}  // namespace assay::fuzz
