#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "fuzz/search/messages.hpp"

namespace assay::fuzz {

/// Hands out cases in batches: stored cases first, then each generated stream in
/// turn.
class Scheduler {
 public:
  explicit Scheduler(const SearchConfig& config);

  /// Nothing once all cases have been handed out.
  std::optional<Batch> next(bool only_required);

  /// Takes back the unfinished part of a dead worker's batch, which `next` then returns first.
  void put_back(Batch batch) { returned_.push_back(std::move(batch)); }

  /// Makes the stream's next batch a required one too, but only a few times.
  void require_another(std::size_t stream);

  /// No later batch runs this kernel on this op.
  void retire(int kernel, const Op* op) { retired_.emplace(kernel, op); }

 private:
  std::optional<Batch> take_from(std::size_t stream, bool only_required);
  /// Drops retired kernels, and says whether any is left.
  bool has_kernels(Batch& batch) const;

  const SearchConfig& config_;
  std::vector<std::uint64_t> scheduled_;  ///< The number of cases handed out from each stream.
  std::vector<std::uint64_t> batches_;
  std::vector<std::uint64_t> required_;  ///< So many cases of each stream run, however late it is.
  std::vector<int> extensions_;
  std::size_t next_stored_ = 0;
  std::size_t turn_ = 0;
  std::deque<Batch> returned_;
  std::set<std::pair<int, const Op*>> retired_;
};

}  // namespace assay::fuzz
