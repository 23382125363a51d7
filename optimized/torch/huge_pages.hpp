#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "argument.hpp"

namespace assay::torch_ops {

inline constexpr std::size_t kHugePage = 2 << 20;

/// Asks for huge pages behind an output that is about to be written in full. malloc maps a large
/// block afresh for each call, and faulting it in by small pages takes longer than any kernel.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * kHugePage) return;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  // Only advice: a system that has huge pages turned off refuses it, and nothing is lost.
  madvise(static_cast<char*>(data) + head, (bytes - head) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

/// One allocation behind a list of CPU outputs, so that small members get huge pages too. Each has
/// a storage of its own, and the memory is freed with the last.
class OutputBlock {
 public:
  /// False for one output, and for those that would not fill huge pages or could not be allocated.
  static bool suits(std::span<const TensorType> types) {
    constexpr double kTooLarge = 0x1p48;
    const double bytes = bytes_for(types);
    return types.size() > 1 && bytes >= 2 * kHugePage && bytes < kTooLarge;
  }

  explicit OutputBlock(std::span<const TensorType> types) {
    const auto bytes = static_cast<std::size_t>(bytes_for(types));
    memory_ = std::make_shared<at::DataPtr>(c10::GetCPUAllocator()->allocate(bytes));
    next_ = static_cast<char*>(memory_->get());
    prefer_huge_pages(next_, bytes);
  }

  /// Returns the next output. Call it once for each of the constructor's `types`, in order.
  at::Tensor take(const TensorType& type, OutputView& view) {
    view = contiguous_view(next_, type.dtype, type.sizes);
    next_ += room_for(type);
    const auto release = [](void* share) { delete static_cast<Share*>(share); };
    // With an allocator, the storage can be resized like any other.
    c10::Storage storage(c10::Storage::use_byte_size_t(), view.numel() * size_of(type.dtype),
                         at::DataPtr(view.data, new Share(memory_), release, at::kCPU),
                         c10::GetCPUAllocator(), true);
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU),
        c10::scalarTypeToTypeMeta(scalar_type_of(type.dtype)));
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({type.sizes.begin(), type.sizes.end()});
    return tensor;
  }

 private:
  using Share = std::shared_ptr<at::DataPtr>;

  /// Every member starts on a cache line, as PyTorch's own tensors do.
  static std::size_t room_for(const TensorType& type) {
    constexpr std::size_t kLine = 64;
    return (static_cast<std::size_t>(product(type.sizes) * size_of(type.dtype)) + kLine - 1) /
           kLine * kLine;
  }

  /// A double, so that the sum cannot wrap.
  static double bytes_for(std::span<const TensorType> types) {
    double bytes = 0;
    for (const TensorType& type : types) bytes += static_cast<double>(room_for(type));
    return bytes;
  }

  Share memory_;
  char* next_;
};

}  // namespace assay::torch_ops
