#pragma once

namespace assay {

/// From now on SIGINT and SIGTERM only set a flag, so that a run can write its report. So does a
/// second one, because `timeout` and CI runners send theirs twice.
void catch_interrupts();

/// The signal that has arrived, or 0.
int interrupt_signal();

inline bool interrupted() { return interrupt_signal() != 0; }

}  // namespace assay
