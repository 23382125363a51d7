#include "fuzz/search/scheduler.hpp"

#include <algorithm>

#include "fuzz/search/shared_results.hpp"

namespace assay::fuzz {
namespace {

/// A simulated case costs several times what all the other kernels together spend on it.
constexpr int kBatchesPerSimulatedOne = 12;

/// A few milliseconds of work, so that the round trip to the worker is negligible.
std::uint64_t full_batch(Tier tier) {
  switch (tier) {
    case Tier::Large: return 1;
    case Tier::Medium: return 4;
    default: return 128;
  }
}

}  // namespace

Scheduler::Scheduler(const SearchConfig& config)
    : config_(config), scheduled_(config.streams.size()), batches_(config.streams.size()) {}

bool Scheduler::has_kernels(Batch& batch) const {
  const Op* const op = config_.streams[batch.stream].generator.op;
  std::erase_if(batch.kernels, [&](int kernel) { return retired_.contains({kernel, op}); });
  return !batch.kernels.empty();
}

std::optional<Batch> Scheduler::take_from(std::size_t index) {
  const CaseStream& stream = config_.streams[index];
  Batch batch{index, stream.first + scheduled_[index] * stream.step, 0, stream.kernels};
  if (batch.first >= stream.end || !has_kernels(batch)) return std::nullopt;
  if (config_.limits_simulator_share && batches_[index]++ % kBatchesPerSimulatedOne != 0 &&
      batch.kernels.size() > 1) {
    std::erase_if(batch.kernels, [&](int kernel) { return config_.kernels[kernel].simulated; });
  }
  // Batches start small, so that even a short run reaches every op.
  batch.count = std::min({full_batch(stream.generator.tier), 8 + scheduled_[index],
                          std::uint64_t{SharedResults::kCapacity / batch.kernels.size()},
                          (stream.end - batch.first - 1) / stream.step + 1});
  scheduled_[index] += batch.count;
  return batch;
}

std::optional<Batch> Scheduler::next() {
  while (!returned_.empty()) {
    Batch batch = std::move(returned_.front());
    returned_.pop_front();
    if (has_kernels(batch)) return batch;
  }
  const std::size_t streams = config_.streams.size();
  for (std::size_t i = 0; i < streams && config_.streams[i].source != CaseStream::Source::Generated;
       ++i) {
    if (auto batch = take_from(i)) return batch;
  }
  for (std::size_t tries = 0; tries < streams; ++tries) {
    if (auto batch = take_from(turn_++ % streams)) return batch;
  }
  return std::nullopt;
}

}  // namespace assay::fuzz
