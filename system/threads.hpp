#pragma once

#include <sys/types.h>

#include <chrono>

namespace assay {

/// It costs one system call.
int count_threads(pid_t process);

/// Waits until every thread of `process` but the caller has ended or waits for work, as the threads
/// of a pool do. One that runs or sleeps for a set time is busy. False if `limit` passes first.
bool wait_for_idle_threads(pid_t process, std::chrono::milliseconds limit);

/// The id of the process that is debugging `process`, or 0.
pid_t tracer_of(pid_t process);

}  // namespace assay
