/* Loaded into the Python process to tell assay the address of a fault, which Python cannot. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "guarded_blocks.h"

static int channel;
static pid_t owner;
static struct sigaction previous_action;

static void on_fault(int signal, siginfo_t* info, void* context) {
  (void)context;
  if (info->si_code > 0 && getpid() == owner) {
    struct {
      uint64_t length;
      char text[160];
    } message;
    const char* const place = describe_guard(info->si_addr);
    message.length =
        (uint64_t)snprintf(message.text, sizeof message.text, "{\"fault\":%ju,\"place\":\"%s\"}",
                           (uintmax_t)(uintptr_t)info->si_addr, place ? place : "");
    if (write(channel, &message, sizeof message.length + message.length) < 0) _exit(1);
  }
  sigaction(signal, &previous_action, NULL);
  /* A real fault comes again by itself on return. One that was sent does not. */
  if (info->si_code <= 0) raise(signal);
}

void report_faults_to(int descriptor) {
  channel = descriptor;
  owner = getpid();
  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, &previous_action);
}
