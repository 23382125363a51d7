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
  // A guard page is hit in a kernel's loop and not inside malloc, so allocating here is safe. Any
  // other address allocates nothing.
  std::optional<std::string> place = watched->describe_guard(info->si_addr);
  if (!place) place = PooledBuffer::describe_guard(info->si_addr);
  if (place) {
    // With several threads at fault, the first explains and the others fault again until it has.
    if (explained.test_and_set()) return;
    destination[place->copy(destination.data(), destination.size() - 1)] = '\0';
  }
  sigaction(signal, &previous_action, nullptr);
  // A real fault comes again by itself on return. One that was sent does not.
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
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &previous_action);
}

}  // namespace assay::fuzz
