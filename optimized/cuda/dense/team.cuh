#pragma once

#include "base/shuffle.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// The threads of a block whose numbers differ only in the bits from `low_bit` up to `high_bit`.
struct BlockTeam {
  /// Gives every thread the merged `states` of its team, with the same bits. All threads of the
  /// block must call it. It needs shared memory for `kCount` states of each thread.
  template <class Program, class State, int kCount>
  ASSAY_DEVICE void merge(const Program& program, State (&states)[kCount]) const {
    const int thread = thread_number();
    ASSAY_NO_UNROLL
    for (int bit = low_bit; bit < smaller(high_bit, int{kWarpBits}); ++bit) {
      const bool is_upper = (thread >> bit & 1) != 0;
      ASSAY_UNROLL
      for (State& own : states) {
        const State other = from_partner(own, 1 << bit);
        own = program.merge(is_upper ? other : own, is_upper ? own : other);
      }
    }
    const int first_warp_bit = low_bit > kWarpBits ? low_bit : kWarpBits;
    if (high_bit <= first_warp_bit) return;

    const int team_mask = (1 << high_bit) - (1 << low_bit);
    State* const shared = shared_memory<State>();
    ASSAY_UNROLL
    for (int i = 0; i < kCount; ++i) {
      store_if((thread & team_mask) % kWarp == 0, shared + i * kBlock + thread, states[i]);
      states[i] = program.identity();
    }
    __syncthreads();
    ASSAY_NO_UNROLL
    for (int peer = 0; peer < 1 << high_bit; peer += 1 << first_warp_bit) {
      ASSAY_UNROLL
      for (int i = 0; i < kCount; ++i) {
        states[i] =
            program.merge(states[i], load(shared + i * kBlock + (thread & ~team_mask) + peer));
      }
    }
    // The block's next job writes to this shared memory again.
    __syncthreads();
  }

  int low_bit;
  int high_bit;
};

}  // namespace assay::cuda::ASSAY_BACKEND
