#pragma once

#include <cstdint>
#include <span>

#include "harness/kernel/kernel.hpp"

namespace assay::bench {

/// One sample: successive calls that cycle through the input sets.
struct Burst {
  std::int64_t first_slot = 0;  ///< Taken modulo the number of input sets.
  std::int64_t warm_calls = 0;  ///< Untimed, to refill the caches and wake the threads.
  std::int64_t calls = 1;
};

/// The wall time of one call, in seconds. Rethrows what the kernel throws.
double time_burst(std::span<const PreparedCall> input_sets, const Burst& burst);

/// The same for calls that change their inputs. Each is timed alone, after `restore` has been
/// called with the number of its input set.
double time_each_call(std::span<const PreparedCall> input_sets, const Burst& burst,
                      const std::function<void(std::size_t)>& restore);

}  // namespace assay::bench
