#include "backends/gpu/block.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>
#include <optional>

#include "assay/multiples.hpp"
#include "backends/gpu/runtime.hpp"
#include "harness/kernel/kernel.hpp"

// The calls that free memory are not checked: they fail only after a sticky error, which has
// already been reported.
namespace assay::device {
namespace {

constexpr std::size_t kAlignment = 256;
/// As wide as the host's guards, to catch an access that is off by whole rows.
constexpr std::size_t kGuardBytes = 16 << 20;

constexpr CUmemLocation kLocation{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUmemAllocationProp kProperties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = kLocation};

/// Never zero, even for zero bytes.
std::size_t whole_steps(std::size_t bytes, std::size_t step) {
  return round_up(std::max<std::int64_t>(bytes, 1), static_cast<std::int64_t>(step));
}

[[noreturn]] void decline_for_memory() { throw Declined("the GPU has too little free memory"); }

/// A CUDA driver function, looked up through the runtime so that assay starts without a driver.
template <class Pointer>
class DriverFunction {
 public:
  /// `version` is the one in the name of `Pointer`.
  DriverFunction(const char* name, unsigned version) : name_(name) {
    void* address = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr),
          name);
    if (address == nullptr) check(cudaErrorSymbolNotFound, name);
    unchecked = reinterpret_cast<Pointer>(address);
  }

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const CUresult result = unchecked(arguments...);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) decline_for_memory();
    // The driver and the runtime give an error the same number.
    check(static_cast<cudaError_t>(result), name_);
  }

  Pointer unchecked;

 private:
  const char* name_;
};

class VirtualMemory {
 public:
  static bool is_supported() {
    CUdevice gpu = 0;
    DriverFunction<PFN_cuDeviceGet_v2000>("cuDeviceGet", 2000)(&gpu, 0);
    int supported = 0;
    DriverFunction<PFN_cuDeviceGetAttribute_v2000>("cuDeviceGetAttribute", 2000)(
        &supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, gpu);
    return supported != 0;
  }

  VirtualMemory() { get_granule_(&granule_, &kProperties, CU_MEM_ALLOC_GRANULARITY_MINIMUM); }

  /// Reserves the guards along with the block, and maps only the block.
  Block map_between_guards(std::size_t wanted) const {
    const std::size_t bytes = whole_steps(wanted, granule_);
    const std::size_t guard = whole_steps(kGuardBytes, granule_);
    CUdeviceptr start = 0;
    reserve_(&start, bytes + 2 * guard, granule_, 0, 0);
    const std::shared_ptr<void> reservation(
        nullptr, [=, free = free_.unchecked](void*) { free(start, bytes + 2 * guard); });

    // The mapping keeps the memory alive once its handle is released.
    CUmemGenericAllocationHandle handle = 0;
    create_(&handle, bytes, &kProperties, 0);
    const std::shared_ptr<void> held(nullptr,
                                     [=, release = release_.unchecked](void*) { release(handle); });
    const CUdeviceptr address = start + guard;
    map_(address, bytes, 0, handle, 0);
    const auto give_back = [reservation, address, bytes, unmap = unmap_.unchecked](std::byte*) {
      // Unlike cudaFree, this does not wait for the work that uses the memory.
      cudaDeviceSynchronize();
      unmap(address, bytes);
    };
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
    Block block{{reinterpret_cast<std::byte*>(address), give_back}, std::int64_t(bytes)};
    const CUmemAccessDesc access{kLocation, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    set_access_(address, bytes, &access, 1);
    return block;
  }

 private:
  static constexpr unsigned kVersion = 10020;

  DriverFunction<PFN_cuMemGetAllocationGranularity_v10020> get_granule_{
      "cuMemGetAllocationGranularity", kVersion};
  DriverFunction<PFN_cuMemAddressReserve_v10020> reserve_{"cuMemAddressReserve", kVersion};
  DriverFunction<PFN_cuMemAddressFree_v10020> free_{"cuMemAddressFree", kVersion};
  DriverFunction<PFN_cuMemCreate_v10020> create_{"cuMemCreate", kVersion};
  DriverFunction<PFN_cuMemRelease_v10020> release_{"cuMemRelease", kVersion};
  DriverFunction<PFN_cuMemMap_v10020> map_{"cuMemMap", kVersion};
  DriverFunction<PFN_cuMemUnmap_v10020> unmap_{"cuMemUnmap", kVersion};
  DriverFunction<PFN_cuMemSetAccess_v10020> set_access_{"cuMemSetAccess", kVersion};
  std::size_t granule_ = 0;
};

}  // namespace

Block allocate(std::int64_t bytes) {
  const std::size_t rounded = whole_steps(bytes, kAlignment);
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, rounded);
  if (status == cudaErrorMemoryAllocation) {
    // The runtime would otherwise report it again after the next launch.
    cudaGetLastError();
    decline_for_memory();
  }
  check(status, "cudaMalloc");
  return {{static_cast<std::byte*>(data), cudaFree}, std::int64_t(rounded)};
}

Block allocate_guarded(std::int64_t bytes) {
  static const std::optional<VirtualMemory> memory =
      VirtualMemory::is_supported() ? std::make_optional<VirtualMemory>() : std::nullopt;
  return memory ? memory->map_between_guards(bytes) : allocate(bytes);
}

}  // namespace assay::device
