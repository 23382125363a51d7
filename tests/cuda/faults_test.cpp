#include <gmock/gmock.h>

#include <array>
#include <numeric>

#include "base/packs.cuh"
#include "sim/queue.hpp"

// Each check of the simulator has a kernel here that trips it, beside a twin that must pass.
namespace assay::cuda::sim {
namespace {

using testing::HasSubstr;

constexpr int kWords = 256;
constexpr int kTwoWarps = 64;

struct Buffers {
  unsigned* in;
  unsigned* out;
  unsigned* scratch;
};

template <class Body, int kThreadCount, std::size_t kShared>
struct Planted : KernelShape {
  static constexpr int kThreads = kThreadCount;
  static constexpr std::size_t kSharedBytes = kShared;

  void operator()() const { body(buffers, is_faulty); }

  Body body;
  Buffers buffers;
  bool is_faulty;
};

template <class Stored, class Loaded>
struct StoreThenLoad {
  void operator()(Buffers buffers, bool /*is_faulty*/) const {
    store(reinterpret_cast<Stored*>(buffers.scratch), Stored{});
    load(reinterpret_cast<Loaded*>(buffers.scratch));
  }
};

struct Finished {
  std::array<unsigned, kWords> out;
  std::vector<LaunchRecord> launches;
};

/// The input counts from 0, and the output starts as zeros. They lie side by side in memory.
template <int kThreads = kTwoWarps, std::size_t kShared = 4 * kTwoWarps, class Body>
Finished launch(Body body, bool is_faulty, std::int64_t blocks = 1, const Options& options = {}) {
  alignas(64) std::array<unsigned, 2 * kWords> memory{};
  std::iota(memory.begin(), memory.begin() + kWords, 0);
  Queue queue(options);
  const Buffers buffers{
      as<unsigned>(queue.input(contiguous_view(memory.data(), DType::I32, {kWords}))),
      as<unsigned>(queue.output(contiguous_view(memory.data() + kWords, DType::I32, {kWords}))),
      allocate<unsigned>(queue, kWords)};
  queue.launch(Planted<Body, kThreads, kShared>{{}, body, buffers, is_faulty}, blocks);
  Finished run{.launches = queue.finish()};
  std::copy_n(memory.begin() + kWords, kWords, run.out.begin());
  return run;
}

template <class Action>
void expect_fault(FaultKind kind, const std::string& words, Action action) {
  try {
    action();
    ADD_FAILURE() << "no fault with '" << words << "'";
  } catch (const Fault& fault) {
    EXPECT_EQ(fault.kind(), kind) << fault.what();
    EXPECT_THAT(fault.what(), HasSubstr(words));
  }
}

/// In whichever order the threads run.
template <class Body>
void expect_caught(FaultKind kind, const std::string& words, Body body, std::int64_t blocks = 1) {
  for (const Order order : {Order::Forward, Order::Backward, Order::Shuffled}) {
    expect_fault(kind, words, [&] { launch(body, true, blocks, {.order = order}); });
    EXPECT_NO_THROW(launch(body, false, blocks, {.order = order}));
  }
}

int lane() { return thread_number() % kWarp; }

TEST(Simulator, CatchesAMisalignedVector) {
  expect_caught(FaultKind::Misaligned, "not aligned to 16 bytes", [](Buffers b, bool bad) {
    load(reinterpret_cast<Words<4>*>(b.in + (bad ? 2 : 4)));
  });
}

TEST(Simulator, CatchesAccessesOutOfBounds) {
  // The output lies there, so only the pointer's origin gives it away.
  expect_caught(FaultKind::OutOfBounds, "byte 1024 of the input i32[256]",
                [](Buffers b, bool bad) { load(b.in + (bad ? kWords : kWords - 1)); });
  expect_caught(FaultKind::OutOfBounds, "byte -4 of the output",
                [](Buffers b, bool bad) { store(b.out + thread_number() - (bad ? 1 : 0), 1U); });
  expect_caught(FaultKind::OutOfBounds, "of shared memory, which has 256 bytes",
                [](Buffers, bool bad) {
                  store(shared_memory<unsigned>() + thread_number() + (bad ? 1 : 0), 1U);
                });
  expect_caught(FaultKind::OutOfBounds, "in no operand",
                [](Buffers b, bool bad) { load(bad ? nullptr : b.in); });
}

TEST(Simulator, CatchesAWriteToAnInput) {
  expect_caught(FaultKind::WriteToInput, "read-only",
                [](Buffers b, bool bad) { store((bad ? b.in : b.out) + thread_number(), 1U); });
}

TEST(Simulator, CatchesAReadOfWhatWasNotWritten) {
  // What an earlier block left in shared memory does not count.
  expect_caught(
      FaultKind::UnwrittenRead, "of shared memory",
      [](Buffers, bool bad) {
        store_if(!bad || blockIdx.x == 0, shared_memory<unsigned>() + thread_number(), 1U);
        __syncthreads();
        load(shared_memory<unsigned>());
      },
      2);
  expect_caught(FaultKind::UnwrittenRead, "of scratch", [](Buffers b, bool bad) {
    store_if(!bad, b.scratch + thread_number(), 0U);
    atomicAdd(b.scratch + thread_number(), 1);
  });
}

TEST(Simulator, CatchesAReadOfPaddingOrOfHalfAWord) {
  struct alignas(16) Padded {
    unsigned first, second, third;
  };
  const auto store_then_load = []<class Stored, class Loaded>(Stored, Loaded) {
    Queue queue;
    const Buffers buffers{.scratch = as<unsigned>(queue.allocate(1, 16))};
    queue.launch(Planted<StoreThenLoad<Stored, Loaded>, 1, 0>{{}, {}, buffers, true}, 1);
  };
  // This scratch is tracked in granules of 8 bytes.
  expect_fault(FaultKind::UnwrittenRead, "byte 4 of scratch",
               [&] { store_then_load(1U, Words<2>{}); });
#if __has_builtin(__builtin_clear_padding)
  expect_fault(FaultKind::UnwrittenRead, "byte 12 of scratch",
               [&] { store_then_load(Padded{}, Padded{}); });
#endif
  EXPECT_NO_THROW(store_then_load(Padded{}, Words<2>{}));
  EXPECT_NO_THROW(store_then_load(Words<4>{}, Padded{}));
}

TEST(Simulator, CatchesARaceOnPartOfAPack) {
  expect_caught(FaultKind::Race, "byte 12 of the output", [](Buffers b, bool bad) {
    store_if(thread_number() == 0, reinterpret_cast<Words<4>*>(b.out), {});
    store_if(thread_number() == kWarp, b.out + (bad ? 3 : 4), 1U);
  });
}

TEST(Simulator, CatchesADivergentBarrier) {
  expect_caught(FaultKind::DivergentBarrier, "thread 40 ends without", [](Buffers, bool bad) {
    if (bad && thread_number() >= 40) return;
    __syncthreads();
  });
  expect_caught(FaultKind::DivergentBarrier, "and others at", [](Buffers, bool bad) {
    if (bad && thread_number() < kWarp) return __syncthreads();
    __syncthreads();
  });
}

TEST(Simulator, CatchesABadMask) {
  expect_caught(FaultKind::BadMask, "some of them have ended", [](Buffers, bool bad) {
    if (lane() < 16) __shfl_xor_sync(bad ? kAllLanes : 0xFFFFU, 1, 1);
  });
  expect_caught(FaultKind::BadMask, "not in its own mask",
                [](Buffers, bool bad) { __ballot_sync(bad ? 0xFFFFU : kAllLanes, true); });
  expect_caught(FaultKind::BadMask, "which is not in the mask", [](Buffers, bool bad) {
    if (lane() < 16) __shfl_xor_sync(0xFFFFU, 1, bad ? 16 : 8);
  });
  expect_caught(FaultKind::BadMask, "not all come with that mask", [](Buffers, bool bad) {
    if (lane() < 3) __syncwarp(bad && lane() == 0 ? 0b011U : 0b111U);
  });
}

TEST(Simulator, CatchesALaunchBeyondALimit) {
  const auto idle = [](Buffers, bool) {};
  expect_fault(FaultKind::LaunchLimit, "0 blocks", [&] { launch(idle, true, 0); });
  expect_fault(FaultKind::LaunchLimit, "2147483648 blocks", [&] { launch(idle, true, 1LL << 31); });
  expect_fault(FaultKind::LaunchLimit, "1025 threads", [&] { launch<1025>(idle, true); });
  expect_fault(FaultKind::LaunchLimit, "49153 bytes of shared",
               [&] { launch<1, 49153>(idle, true); });
  expect_fault(FaultKind::LaunchLimit, "bytes of arguments", [&] {
    launch([large = std::array<char, 32768>{}](Buffers, bool) { static_cast<void>(large); }, true);
  });
  EXPECT_NO_THROW((launch<1024, 49152>(idle, false)));
}

TEST(Simulator, CatchesAMissingBarrier) {
  expect_caught(FaultKind::Race, "no __syncthreads", [](Buffers, bool bad) {
    auto* const board = shared_memory<unsigned>();
    store(board + thread_number(), 1U);
    __syncthreads();
    load(board + (thread_number() ^ kWarp));
    if (!bad) __syncthreads();
    store(board + thread_number(), 2U);
  });
  // The writer's own warp reads last, and is in step with it. The other warp is not.
  expect_caught(FaultKind::Race, "no __syncthreads", [](Buffers, bool bad) {
    store_if(thread_number() == 0, shared_memory<unsigned>(), 1U);
    __syncthreads();
    load(shared_memory<unsigned>());
    bad ? __syncwarp(kAllLanes) : __syncthreads();
    store_if(thread_number() == kTwoWarps - 1, shared_memory<unsigned>(), 2U);
  });
}

TEST(Simulator, CatchesAWarpThatCountsOnRunningInStep) {
  expect_caught(FaultKind::Race, "no __syncwarp", [](Buffers, bool bad) {
    auto* const board = shared_memory<unsigned>();
    store(board + thread_number(), 1U);
    const unsigned own_half = lane() < 16 ? 0xFFFFU : 0xFFFF0000U;
    __syncwarp(own_half);
    // A shuffle makes lanes wait for each other, but orders no memory.
    __shfl_xor_sync(kAllLanes, 1, 1);
    load(board + (thread_number() ^ (bad ? 16 : 8)));
  });
}

TEST(Simulator, CatchesAMissingAtomic) {
  expect_caught(FaultKind::Race, "a race in block 0", [](Buffers b, bool bad) {
    store_if(thread_number() == 0, b.out, 0U);
    __syncthreads();
    if (bad) return store(b.out, load(b.out) + 1);
    atomicAdd(b.out, 1);
  });
}

TEST(Simulator, CatchesARaceBetweenBlocks) {
  expect_caught(
      FaultKind::Race, "in another block",
      [](Buffers b, bool bad) {
        __syncthreads();
        store(b.out + (bad ? thread_number() : first_item()), 1U);
      },
      2);
}

TEST(Simulator, GivesCollectivesTheirResults) {
  const Finished run = launch<kWarp>(
      [](Buffers b, bool) {
        store(b.out + lane(), __shfl_sync(kAllLanes, lane(), 11, 8));
        store(b.out + 32 + lane(), __shfl_xor_sync(kAllLanes, lane(), 5));
        store(b.out + 64 + lane(), __ballot_sync(lane() < 8 ? 0xFFU : ~0xFFU, lane() % 2 == 1));
        store(b.out + 96 + lane(), __match_any_sync(kAllLanes, lane() / 4));
      },
      false, 1, {.order = Order::Shuffled});
  for (unsigned i = 0; i < kWarp; ++i) {
    EXPECT_EQ(run.out[i], i / 8 * 8 + 3);
    EXPECT_EQ(run.out[32 + i], i ^ 5);
    EXPECT_EQ(run.out[64 + i], i < 8 ? 0xAAU : 0xAAAAAA00U);
    EXPECT_EQ(run.out[96 + i], 0xFU << i / 4 * 4);
  }
}

TEST(Simulator, CountsTheSectorsOfAWarp) {
  const auto count = [](int start, int stride) {
    const auto body = [=](Buffers b, bool) { load(b.in + start + lane() * stride); };
    const LaunchRecord record =
        launch<kWarp>(body, false, 1, {.counts_sectors = true}).launches.at(0);
    return std::pair<int, int>(record.requested_sectors, record.least_sectors);
  };
  EXPECT_EQ(count(0, 1), std::pair(4, 4));
  EXPECT_EQ(count(1, 1), std::pair(5, 4));
  EXPECT_EQ(count(0, 8), std::pair(32, 4));
  EXPECT_EQ(count(0, 0), std::pair(1, 1));
}

}  // namespace
}  // namespace assay::cuda::sim
