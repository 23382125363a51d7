#pragma once

#include <functional>

namespace assay {

/// Lets a repeated call write its results to the same memory again, as a kernel that is given its
/// outputs does. malloc alone does not: an aligned block seldom fits the place that it has just
/// left, so the results would wander over several blocks, and out of the cache.
class RecycledResults {
 public:
  /// `free_results` frees the tensors of the call before. While this object lives, LibTorch's CPU
  /// allocations on this thread get their large blocks back.
  explicit RecycledResults(const std::function<void()>& free_results);
  ~RecycledResults();
  RecycledResults(const RecycledResults&) = delete;
  RecycledResults& operator=(const RecycledResults&) = delete;
};

}  // namespace assay
