#include "backends/torch_op/guarded_allocator.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "harness/memory/pooled_buffer.hpp"

namespace assay {
namespace {

/// Each guarded buffer takes three of the 65,530 mappings that Linux allows a process.
constexpr std::size_t kMostGuarded = 4096;

/// Stays installed, and frees both guarded and ordinary memory, because LibTorch frees a raw
/// allocation with whichever allocator is current at that time.
class GuardedAllocator final : public c10::Allocator {
 public:
  static GuardedAllocator& instance() {
    static auto* const allocator = [] {
      auto* const made = new GuardedAllocator;
      c10::SetCPUAllocator(made, 1);
      return made;
    }();
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = allocate_guarded(static_cast<std::int64_t>(bytes));
    if (data == nullptr) data = c10::alloc_cpu(bytes);
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void guard(std::optional<DType> dtype) {
    const std::scoped_lock lock(mutex_);
    // Calls may overlap, and the first to end must not turn off the guards of the other.
    calls_ += dtype ? 1 : -1;
    if (calls_ > (dtype ? 1 : 0)) return;
    dtype_ = dtype;
    stray_write_.reset();
  }

  std::optional<std::string> find_stray_write() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [data, buffer] : guarded_) inspect(*buffer);
    return stray_write_;
  }

 private:
  void* allocate_guarded(std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (!dtype_ || bytes <= 0 || guarded_.size() >= kMostGuarded) return nullptr;
    const DType dtype = bytes % size_of(*dtype_) == 0 ? *dtype_ : DType::U8;
    auto buffer = std::make_unique<PooledBuffer>(
        dense_operand("a tensor that it allocated", {dtype, {bytes / size_of(dtype)}}));
    void* const data = buffer->view().data;
    guarded_.emplace(data, std::move(buffer));
    return data;
  }

  static void release(void* data) {
    GuardedAllocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    const auto found = self.guarded_.find(data);
    if (found == self.guarded_.end()) return c10::free_cpu(data);
    self.inspect(*found->second);
    self.guarded_.erase(found);
  }

  void inspect(const PooledBuffer& buffer) {
    if (!stray_write_) stray_write_ = buffer.find_stray_write();
  }

  std::mutex mutex_;
  int calls_ = 0;
  std::optional<DType> dtype_;  ///< The poison's dtype. Empty while guarding is off.
  std::unordered_map<void*, std::unique_ptr<PooledBuffer>> guarded_;
  std::optional<std::string> stray_write_;
};

}  // namespace

GuardedAllocations::GuardedAllocations(DType dtype) { GuardedAllocator::instance().guard(dtype); }

GuardedAllocations::~GuardedAllocations() { GuardedAllocator::instance().guard(std::nullopt); }

std::optional<std::string> GuardedAllocations::find_stray_write() const {
  return GuardedAllocator::instance().find_stray_write();
}

}  // namespace assay
