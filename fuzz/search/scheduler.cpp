#include "fuzz/search/scheduler.hpp"

#include <algorithm>

#include "fuzz/search/ledger.hpp"

namespace assay::fuzz {
namespace {

/// A simulated case costs several times what all the other kernels together spend on it.
constexpr int kBatchesPerSimulatedOne = 12;

/// Some milliseconds of work, against which a round trip to the worker is nothing.
std::uint64_t full_batch(Tier tier) {
  switch (tier) {
    case Tier::Large: return 1;
    case Tier::Medium: return 4;
    default: return 128;
  }
}

}  // namespace

Scheduler::Scheduler(const Plan& plan)
    : plan_(plan), dealt_(plan.streams.size()), batches_(plan.streams.size()) {}

bool Scheduler::has_kernels(Batch& batch) const {
  const OpDefinition* const op = plan_.streams[batch.stream].recipe.op;
  std::erase_if(batch.kernels, [&](int kernel) { return retired_.contains({kernel, op}); });
  return !batch.kernels.empty();
}

std::optional<Batch> Scheduler::take_from(std::size_t index) {
  const Stream& stream = plan_.streams[index];
  Batch batch{index, stream.first + dealt_[index] * stream.step, 0, stream.kernels};
  if (batch.first >= stream.end || !has_kernels(batch)) return std::nullopt;
  if (plan_.rations_simulator && batches_[index]++ % kBatchesPerSimulatedOne != 0 &&
      batch.kernels.size() > 1) {
    std::erase_if(batch.kernels, [&](int kernel) { return plan_.kernels[kernel].simulated; });
  }
  // Batches start small, so that even a short run reaches every op.
  batch.count = std::min({full_batch(stream.recipe.tier), 8 + dealt_[index],
                          std::uint64_t{Ledger::kCapacity / batch.kernels.size()},
                          (stream.end - batch.first - 1) / stream.step + 1});
  dealt_[index] += batch.count;
  return batch;
}

std::optional<Batch> Scheduler::next() {
  while (!returned_.empty()) {
    Batch batch = std::move(returned_.front());
    returned_.pop_front();
    if (has_kernels(batch)) return batch;
  }
  const std::size_t streams = plan_.streams.size();
  for (std::size_t i = 0; i < streams && plan_.streams[i].source != Stream::Source::Generated;
       ++i) {
    if (auto batch = take_from(i)) return batch;
  }
  for (std::size_t tries = 0; tries < streams; ++tries) {
    if (auto batch = take_from(turn_++ % streams)) return batch;
  }
  return std::nullopt;
}

}  // namespace assay::fuzz
