#pragma once

#include <stdexcept>

namespace assay {

/// Thrown out of a wait once SIGINT or SIGTERM has arrived.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// After this call, SIGINT, SIGTERM and SIGHUP only set a flag, so that a run can write its report.
/// A second signal does the same, because `timeout` and CI runners send their signal twice.
void catch_interrupts();

/// The signal that has arrived, or 0.
int interrupt_signal();

inline bool interrupted() { return interrupt_signal() != 0; }

}  // namespace assay
