#pragma once

#include <optional>

#include "assay/cuda_context.hpp"
#include "sim/block.hpp"
#include "sim/memory.hpp"
#include "sim/sectors.hpp"

namespace assay::cuda::sim {

/// The state of one op's simulation. There is one at a time in the process, as kernels reach it
/// through the built-in functions.
struct Device {
  explicit Device(const Options& chosen);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  static inline Device* current = nullptr;

  Options options;
  Block& block;
  Memory memory;
  std::optional<SectorCounter> sectors;
  char* error_flag = nullptr;
  std::optional<std::string> race;
  std::vector<LaunchRecord> launches;

  // Of the running launch.
  unsigned block_number = 0;
  unsigned blocks = 0;
  unsigned threads = 0;
  char* shared = nullptr;
};

}  // namespace assay::cuda::sim
