#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

// The options, records and errors of assay/cuda_sim.hpp.
namespace assay::cuda::sim {

enum class FaultKind : std::uint8_t {
  Misaligned,
  OutOfBounds,
  WriteToInput,
  UnwrittenRead,
  Race,
  DivergentBarrier,
  BadMask,
  LaunchLimit,
};

/// A kernel broke a rule of CUDA.
class Fault : public std::runtime_error {
 public:
  Fault(FaultKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  FaultKind kind() const { return kind_; }

 private:
  FaultKind kind_;
};

/// The op is more than the simulator takes.
class TooLarge : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// In which blocks, the warps of a block and the lanes of a warp get their turns.
enum class Order : std::uint8_t { Forward, Backward, Shuffled };

struct Options {
  /// Few, so that small cases already loop over the grid and split long slices.
  int processors = 2;
  Order order = Order::Forward;
  bool counts_sectors = false;
};

struct LaunchRecord {
  std::size_t variant = 0;  ///< A position in `kernel_variants()`.
  std::int64_t blocks = 0;
  /// The 32-byte sectors of global memory that each access of a warp touches, added up.
  std::int64_t requested_sectors = 0;
  /// The bytes that those accesses really move, in sectors.
  std::int64_t least_sectors = 0;
  /// The most of the requested sectors that fall to one warp.
  std::int64_t busiest_warp_sectors = 0;
};

}  // namespace assay::cuda::sim
