#include "system/threads.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

namespace assay {
namespace {

bool is_busy(const std::filesystem::directory_entry& thread) {
  if (thread.path().filename() == std::to_string(syscall(SYS_gettid))) return false;
  // The file starts with "running", or with the number of the system call that the thread is in.
  std::string state;
  std::ifstream(thread.path() / "syscall") >> state;
  return state == "running" || state == std::to_string(SYS_clock_nanosleep) ||
         state == std::to_string(SYS_nanosleep) || state == std::to_string(SYS_pselect6);
}

}  // namespace

int count_threads(pid_t process) {
  // A folder has two links, and one more for each folder in it.
  struct stat folder{};
  stat(fmt::format("/proc/{}/task", process).c_str(), &folder);
  return static_cast<int>(folder.st_nlink) - 2;
}

bool wait_for_idle_threads(pid_t process, std::chrono::milliseconds limit) {
  const auto end = std::chrono::steady_clock::now() + limit;
  std::error_code gone;
  while (std::ranges::any_of(
      std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process), gone), is_busy)) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

pid_t tracer_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string word; status >> word && word != "TracerPid:";) {
  }
  pid_t tracer = 0;
  status >> tracer;
  return tracer;
}

}  // namespace assay
