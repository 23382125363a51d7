#pragma once

#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "assay/cuda_sim_types.hpp"
#include "sim/clock.hpp"
#include "sim/fiber.hpp"

namespace assay::cuda::sim {

/// What the lanes of a warp do together.
enum class Collective : std::uint8_t { Sync, Shuffle, Ballot, Match };

/// A permutation of 0 to count - 1.
struct Permutation {
  Permutation(Order order, std::int64_t count, std::minstd_rand& random);

  std::int64_t operator[](std::int64_t turn) const { return (first + turn * step) % count; }

  std::int64_t count;
  std::int64_t first = 0;
  std::int64_t step = 1;
};

/// Runs the threads of one block at a time. Each warp runs ahead until it blocks at a barrier.
class Block {
 public:
  explicit Block(Clock& clock) : clock_(clock) {}

  /// Calls `kernel` once on each of `threads` threads. Throws the first Fault.
  void run(const std::function<void()>& kernel, int threads, Order order, std::minstd_rand& random);

  /// The running thread, or after a Fault the one at fault.
  int thread() const { return thread_; }

  // For the running thread to call.
  void barrier(std::uint32_t line);
  /// `source` is the lane that a Shuffle reads.
  std::uint32_t collective(Collective kind, unsigned mask, std::uint32_t value, int source);

 private:
  struct Warp {
    unsigned ready = 0;
    unsigned in_collective = 0;
    unsigned at_barrier = 0;
    unsigned started = 0;  ///< Started and not finished.
    unsigned absent = 0;   ///< Finished, or beyond the block's size.
  };

  struct Lane {
    Collective kind = Collective::Sync;
    unsigned mask = 0;
    std::uint32_t value = 0;
    int source = 0;
    std::uint32_t result = 0;
  };

  void run_thread();
  void schedule(int threads, Order order, std::minstd_rand& random);
  void run_warp(int warp, const Permutation& lanes);
  void complete(int warp, unsigned mask);
  void wait();
  void abandon();

  Clock& clock_;
  const std::function<void()>* kernel_ = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Warp> warps_;
  std::array<Lane, kMostThreads> lanes_{};
  int thread_ = 0;
  int waiting_at_barrier_ = 0;
  std::uint32_t barrier_line_ = 0;
  std::exception_ptr failure_;
  bool abandoning_ = false;
};

}  // namespace assay::cuda::sim
