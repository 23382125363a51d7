#pragma once

#include <type_traits>
#include <utility>

namespace assay::cpu {

/// An uninitialised local variable that is too large for a small stack, or for recursion. Each
/// thread keeps the memory for its next one, which so costs no allocation and is still in the
/// cache.
template <class T>
class OffStack {
  static_assert(std::is_trivial_v<T>);

 public:
  OffStack() : block_(spare_ != nullptr ? std::exchange(spare_, spare_->next) : allocate()) {}
  ~OffStack() { block_->next = std::exchange(spare_, block_); }
  OffStack(const OffStack&) = delete;
  OffStack& operator=(const OffStack&) = delete;

  T& operator*() const { return block_->value; }
  T* operator->() const { return &block_->value; }

 private:
  struct Block {
    Block* next;
    T value;
  };

  struct FreeAtThreadExit {
    ~FreeAtThreadExit() {
      while (spare_ != nullptr) delete std::exchange(spare_, spare_->next);
    }
  };

  [[gnu::noinline]] static Block* allocate() {
    thread_local const FreeAtThreadExit cleanup;
    return new Block;
  }

  /// A plain pointer, so that it needs no guard and is still valid in a static's destructor.
  static inline thread_local Block* spare_ = nullptr;

  Block* block_;
};

}  // namespace assay::cpu
