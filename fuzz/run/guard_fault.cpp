#include "fuzz/run/guard_fault.hpp"

#include <atomic>
#include <csignal>

#include "harness/memory/pooled_buffer.hpp"

namespace assay::fuzz {
namespace {

const Workspace* watched = nullptr;
std::span<char> destination;
struct sigaction previous_action{};
std::atomic_flag explained;

void on_fault(int signal, siginfo_t* info, void* /*context*/) {
  // Allocating is safe here: a guard page is hit in a kernel's loop, never inside malloc. For any
  // other address, this call allocates nothing.
  std::optional<std::string> place = watched->describe_guard(info->si_addr);
  if (!place) place = PooledBuffer::describe_guard(info->si_addr);
  if (place) {
    // If several threads fault, the first writes the explanation. The others keep faulting until it
    // is done.
    if (explained.test_and_set()) return;
    destination[place->copy(destination.data(), destination.size() - 1)] = '\0';
  }
  sigaction(signal, &previous_action, nullptr);
  // A real fault repeats when the handler returns. A signal that was sent must be raised again.
  if (info->si_code <= 0) std::raise(signal);
}

}  // namespace

void explain_guard_faults(const Workspace* workspace, std::span<char> explanation) {
  if (watched != nullptr) sigaction(SIGSEGV, &previous_action, nullptr);
  watched = workspace;
  destination = explanation;
  if (workspace == nullptr) return;
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_action);
}

}  // namespace assay::fuzz
