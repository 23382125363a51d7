#include "sim/block.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

namespace assay::cuda::sim {
namespace {

/// Unwinds a waiting thread after another one's fault.
struct Abandoned {};

unsigned bit_of(int thread) { return 1U << thread % kWarp; }

template <class Visit>
void for_each_lane(unsigned mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

}  // namespace

Permutation::Permutation(Order order, std::int64_t count, std::minstd_rand& random) : count(count) {
  if (order == Order::Backward) first = step = count - 1;
  if (order != Order::Shuffled) return;
  first = static_cast<std::int64_t>(random()) % count;
  step = static_cast<std::int64_t>(random()) % count;
  while (std::gcd(step, count) != 1) ++step;
}

void Block::run(const std::function<void()>& kernel, int threads, Order order,
                std::minstd_rand& random) {
  while (std::ssize(fibers_) < threads) {
    fibers_.push_back(std::make_unique<Fiber>([this] { run_thread(); }, fibers_.size()));
  }
  kernel_ = &kernel;
  waiting_at_barrier_ = 0;
  warps_.assign(divide_up(threads, kWarp), {.ready = kAllLanes});
  if (threads % kWarp != 0)
    warps_.back() = {.ready = bit_of(threads) - 1, .absent = ~(bit_of(threads) - 1)};
  clock_.start_block();
  try {
    schedule(threads, order, random);
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (!failure_) return;
  abandon();
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Block::schedule(int threads, Order order, std::minstd_rand& random) {
  for (;;) {
    const Permutation warps(order, std::ssize(warps_), random);
    const Permutation lanes(order, kWarp, random);
    for (int turn = 0; turn < warps.count && !failure_; ++turn)
      run_warp(static_cast<int>(warps[turn]), lanes);
    if (failure_ || waiting_at_barrier_ == 0) return;
    if (waiting_at_barrier_ < threads) {
      const auto skipper = std::ranges::find_if(
          warps_, [](const Warp& warp) { return warp.at_barrier != kAllLanes; });
      thread_ =
          static_cast<int>(skipper - warps_.begin()) * kWarp + std::countr_one(skipper->at_barrier);
      throw Fault(
          FaultKind::DivergentBarrier,
          fmt::format("ends without the __syncthreads of line {}, at which {} of {} threads wait",
                      barrier_line_, waiting_at_barrier_, threads));
    }
    waiting_at_barrier_ = 0;
    for (Warp& warp : warps_) warp.ready = std::exchange(warp.at_barrier, 0);
    clock_.pass_barrier();
  }
}

void Block::run_warp(int number, const Permutation& lanes) {
  Warp& warp = warps_[number];
  while (warp.ready != 0) {
    for (std::int64_t turn = 0, lane = lanes.first; turn < kWarp;
         ++turn, lane = (lane + lanes.step) % kWarp) {
      if ((warp.ready >> lane & 1U) == 0) continue;
      thread_ = number * kWarp + static_cast<int>(lane);
      fibers_[thread_]->enter();
      if (failure_) return;
    }
  }
  if (warp.in_collective == 0) return;
  thread_ = number * kWarp + std::countr_zero(warp.in_collective);
  const unsigned mask = lanes_[thread_].mask;
  throw Fault(FaultKind::BadMask,
              fmt::format("waits for the lanes {:#010x}, but {}", mask,
                          (mask & warp.absent) != 0 ? "some of them have ended"
                                                    : "not all come with that mask"));
}

void Block::run_thread() {
  const int thread = thread_;
  Warp& warp = warps_[thread / kWarp];
  warp.started |= bit_of(thread);
  try {
    (*kernel_)();
  } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): unwinding was all it was for.
  } catch (...) {
    failure_ = std::current_exception();
  }
  warp.started &= ~bit_of(thread);
  warp.ready &= ~bit_of(thread);
  warp.absent |= bit_of(thread);
}

void Block::wait() {
  warps_[thread_ / kWarp].ready &= ~bit_of(thread_);
  fibers_[thread_]->leave();
  if (abandoning_) throw Abandoned();
}

void Block::abandon() {
  abandoning_ = true;
  for (std::size_t number = 0; number < warps_.size(); ++number) {
    for_each_lane(warps_[number].started,
                  [&](int lane) { fibers_[number * kWarp + lane]->enter(); });
  }
  abandoning_ = false;
}

void Block::barrier(std::uint32_t line) {
  if (waiting_at_barrier_++ > 0 && line != barrier_line_) {
    throw Fault(FaultKind::DivergentBarrier,
                fmt::format("waits at the __syncthreads of line {}, and others at that of line {}",
                            line, barrier_line_));
  }
  barrier_line_ = line;
  warps_[thread_ / kWarp].at_barrier |= bit_of(thread_);
  wait();
}

std::uint32_t Block::collective(Collective kind, unsigned mask, std::uint32_t value, int source) {
  const int thread = thread_;
  if ((mask & bit_of(thread)) == 0) {
    throw Fault(FaultKind::BadMask, fmt::format("is not in its own mask, {:#010x}", mask));
  }
  if (kind == Collective::Shuffle && (mask & bit_of(source)) == 0) {
    throw Fault(FaultKind::BadMask,
                fmt::format("reads lane {}, which is not in the mask {:#010x}", source, mask));
  }
  lanes_[thread] = {kind, mask, value, source};
  Warp& warp = warps_[thread / kWarp];
  warp.in_collective |= bit_of(thread);
  bool is_last = (warp.in_collective & mask) == mask;
  for_each_lane(is_last ? mask : 0, [&](int lane) {
    const Lane& other = lanes_[thread / kWarp * kWarp + lane];
    is_last = is_last && other.mask == mask && other.kind == kind;
  });
  if (is_last) {
    complete(thread / kWarp, mask);
  } else {
    wait();
  }
  return lanes_[thread].result;
}

void Block::complete(int warp, unsigned mask) {
  Lane* const lanes = &lanes_[warp * kWarp];
  const auto lanes_where = [&](auto condition) {
    unsigned found = 0;
    for_each_lane(mask, [&](int lane) { found |= condition(lanes[lane].value) ? 1U << lane : 0; });
    return found;
  };
  const Collective kind = lanes[std::countr_zero(mask)].kind;
  if (kind == Collective::Sync) clock_.sync_warp(warp, mask);
  const unsigned votes =
      kind == Collective::Ballot ? lanes_where([](std::uint32_t value) { return value != 0; }) : 0;
  for_each_lane(mask, [&](int number) {
    Lane& lane = lanes[number];
    if (kind == Collective::Match) {
      lane.result = lanes_where([&](std::uint32_t value) { return value == lane.value; });
    } else {
      lane.result = kind == Collective::Shuffle ? lanes[lane.source].value : votes;
    }
  });
  warps_[warp].in_collective &= ~mask;
  warps_[warp].ready |= mask;
}

}  // namespace assay::cuda::sim
