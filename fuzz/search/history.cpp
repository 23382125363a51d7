#include "fuzz/search/history.hpp"

#include <algorithm>

#include "fuzz/search/messages.hpp"

namespace assay::fuzz {

void History::add(const Batch& batch) {
  constexpr std::size_t kMostRuns = 64;
  if (runs_.size() == kMostRuns) runs_.erase(runs_.begin() + kMostRuns / 2);
  runs_.push_back({batch.stream, batch.first, batch.count});
}

History History::up_to(const SearchConfig& config, Batch batch, std::uint64_t position) const {
  History longer = *this;
  batch.count = (position - batch.first) / config.streams[batch.stream].step;
  longer.add(batch);
  return longer;
}

std::vector<Case> History::ends(const SearchConfig& config, int kernel, std::size_t count) const {
  std::vector<std::pair<const CaseStream*, std::uint64_t>> positions;
  for (const Run& run : runs_) {
    const CaseStream& stream = config.streams[run.stream];
    for (std::uint64_t i = 0; i < run.count && std::ranges::count(stream.kernels, kernel) > 0; ++i)
      positions.emplace_back(&stream, run.first + i * stream.step);
  }
  std::vector<Case> cases;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (i >= count && i + count < positions.size()) continue;
    std::optional<Case> test_case = positions[i].first->at(positions[i].second);
    if (!test_case) continue;
    test_case->earlier.clear();
    test_case->calls = Calls::Single;
    cases.push_back(std::move(*test_case));
  }
  return cases;
}

}  // namespace assay::fuzz
