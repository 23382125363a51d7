#pragma once

#include "fuzz/search/search_config.hpp"

namespace assay::fuzz {

struct Batch;

/// The cases of one op that one worker has run. A long history keeps only its start and its end:
/// state that a kernel keeps is mostly set by the first call with some key, or by the last call.
class History {
 public:
  void add(const Batch& batch);

  /// The same, followed by the cases of `batch` before `position`.
  History up_to(const SearchConfig& config, Batch batch, std::uint64_t position) const;

  /// At most `count` of the first cases that `kernel` got, and then at most `count` of the last.
  std::vector<Case> ends(const SearchConfig& config, int kernel, std::size_t count) const;

 private:
  struct Run {
    std::size_t stream;
    std::uint64_t first;
    std::uint64_t count;
  };

  std::vector<Run> runs_;
};

}  // namespace assay::fuzz
