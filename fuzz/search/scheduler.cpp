#include "fuzz/search/scheduler.hpp"

#include <algorithm>

#include "fuzz/search/shared_results.hpp"

namespace assay::fuzz {
namespace {

/// A simulated case costs several times what all the other kernels together spend on it.
constexpr int kBatchesPerSimulatedOne = 12;

/// Every op gets at least so many cases, however short the run is.
constexpr std::uint64_t kFirstCases = 4;
/// The further batches that it gets while none of its cases has been judged.
constexpr int kMostExtensions = 4;

/// A few milliseconds of work, so that the round trip to the worker is negligible.
std::uint64_t full_batch(Tier tier) {
  switch (tier) {
    case Tier::Large:
    case Tier::Model: return 1;
    case Tier::Medium: return 4;
    default: return 128;
  }
}

}  // namespace

Scheduler::Scheduler(const SearchConfig& config)
    : config_(config),
      scheduled_(config.streams.size()),
      batches_(config.streams.size()),
      required_(config.streams.size(), kFirstCases),
      extensions_(config.streams.size()) {}

void Scheduler::require_another(std::size_t stream) {
  if (scheduled_[stream] < required_[stream] || extensions_[stream] == kMostExtensions) return;
  ++extensions_[stream];
  required_[stream] = scheduled_[stream] + 1;
}

bool Scheduler::has_kernels(Batch& batch) const {
  const Op* const op = config_.streams[batch.stream].generator.op;
  std::erase_if(batch.kernels, [&](int kernel) { return retired_.contains({kernel, op}); });
  return !batch.kernels.empty();
}

std::optional<Batch> Scheduler::take_from(std::size_t index, bool only_required) {
  const CaseStream& stream = config_.streams[index];
  Batch batch{index, stream.first + scheduled_[index] * stream.step, 0, stream.kernels};
  batch.is_required = scheduled_[index] < required_[index];
  if ((only_required && !batch.is_required) || batch.first >= stream.end || !has_kernels(batch))
    return std::nullopt;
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

std::optional<Batch> Scheduler::next(bool only_required) {
  while (!returned_.empty()) {
    Batch batch = std::move(returned_.front());
    returned_.pop_front();
    if ((batch.is_required || !only_required) && has_kernels(batch)) return batch;
  }
  const std::size_t streams = config_.streams.size();
  while (next_stored_ < streams &&
         config_.streams[next_stored_].source != CaseStream::Source::Generated) {
    if (auto batch = take_from(next_stored_++, only_required)) return batch;
  }
  for (std::size_t tries = 0; tries < streams; ++tries) {
    if (auto batch = take_from(turn_++ % streams, only_required)) return batch;
  }
  return std::nullopt;
}

}  // namespace assay::fuzz
