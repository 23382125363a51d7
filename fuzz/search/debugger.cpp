#include "fuzz/search/debugger.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "system/interrupt.hpp"
#include "system/subprocess.hpp"

namespace assay::fuzz {

Debugger::Debugger(pid_t process)
    : gdb_(start_subprocess(
          {.words = {"gdb", "--quiet", "--pid", std::to_string(process), "-ex",
                     "echo The kernel is loaded. Set breakpoints, and type `continue`.\\n"}})) {
  std::signal(SIGINT, [](int) {});
}

Debugger::~Debugger() {
  wait_for_exit(gdb_);
  catch_interrupts();
}

bool Debugger::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, gdb_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace assay::fuzz
