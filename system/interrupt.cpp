#include "system/interrupt.hpp"

#include <csignal>

namespace assay {
namespace {

volatile std::sig_atomic_t received = 0;

void note_signal(int signal) { received = signal; }

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup it is ignored, and stays so.
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

int interrupt_signal() { return received; }

}  // namespace assay
