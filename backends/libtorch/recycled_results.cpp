#include "backends/libtorch/recycled_results.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <malloc.h>

#include <algorithm>
#include <vector>

namespace assay {
namespace {

/// Its blocks are those of LibTorch's own allocator, so either can free the other's.
class RecyclingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = bytes >= kSmallestKept ? take(bytes) : nullptr;
    if (data == nullptr) data = c10::alloc_cpu(bytes);
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  static inline thread_local bool keeps = false;
  static inline thread_local std::vector<void*> kept;

 private:
  /// Where smaller blocks lie makes no difference to the cache.
  static constexpr std::size_t kSmallestKept = 16 << 10;
  /// malloc rounds a size up by less than this.
  static constexpr std::size_t kMostSlack = 8 << 10;

  static void* take(std::size_t bytes) {
    const auto found = std::ranges::find_if(kept, [&](void* block) {
      const std::size_t size = malloc_usable_size(block);
      return size >= bytes && size - bytes < kMostSlack;
    });
    if (found == kept.end()) return nullptr;
    void* const block = *found;
    kept.erase(found);
    return block;
  }

  static void release(void* data) {
    if (keeps && malloc_usable_size(data) >= kSmallestKept) return kept.push_back(data);
    c10::free_cpu(data);
  }
};

}  // namespace

RecycledResults::RecycledResults(const std::function<void()>& free_results) {
  // Never destroyed, because tensors may outlive any static. It yields to the fuzzer's guards.
  [[maybe_unused]] static auto* const allocator = [] {
    auto* const made = new RecyclingAllocator;
    c10::SetCPUAllocator(made);
    return made;
  }();
  RecyclingAllocator::keeps = true;
  free_results();
  RecyclingAllocator::keeps = false;
}

RecycledResults::~RecycledResults() {
  std::ranges::for_each(RecyclingAllocator::kept, c10::free_cpu);
  RecyclingAllocator::kept.clear();
}

}  // namespace assay
