#pragma once

#include <map>
#include <set>
#include <vector>

#include "backends/gpu/block.hpp"
#include "backends/gpu/runtime.hpp"
#include "harness/case/call.hpp"

namespace assay::device {

/// Device memory that all DeviceOperands of one kernel share.
struct DeviceMemoryCache {
  /// By operand number. A case of the same layout gets the same addresses, as it does on the host.
  std::vector<Block> guarded;
  /// Inputs and working copies. They are keyed by host address, because the input sets of a
  /// benchmark row share their tables.
  std::map<const void*, std::weak_ptr<std::byte>> resident;
};

/// A copy of a call's operands on the device, with the same strides and alignment. For a guarded
/// operand, the gaps and slack are copied too, and the distance to the guard is the same.
class DeviceOperands {
 public:
  /// Queues the copies of the inputs. `host` must outlive this. Throws Declined if memory is short.
  DeviceOperands(const Call& host, DeviceMemoryCache& store);

  const Call& host() const { return host_; }
  const Call& device() const { return device_; }

  /// Queues the copies of the outputs, which hold poison.
  void send_outputs() const;

  /// Queues a copy from each in-place input to its working copy, both on the device. It skips those
  /// that are in `restored`, and adds the others to it.
  void restore_working_copies(std::set<const void*>& restored, cudaStream_t stream) const;

  /// For a guarded call, copies every byte back, so that the host's checks see all that the kernel
  /// wrote. Otherwise copies only the outputs, and throws FatalFault if an input has changed.
  void fetch() const;

 private:
  /// Bytes, counted from an operand's first element.
  struct ByteRange {
    std::int64_t begin;
    std::int64_t end;
  };

  struct Copy {
    std::byte* host;
    std::byte* device;
    std::vector<ByteRange> ranges;
    std::shared_ptr<std::byte> memory;
    bool is_shared = false;  ///< Already copied by another DeviceOperands.
  };

  static std::vector<ByteRange> ranges_of(const Operand& operand, const TensorView& view,
                                          Slack slack);
  Copy place(std::size_t operand, const TensorView& view, DeviceMemoryCache& store) const;
  static void transfer(const Copy& copy, bool to_device);
  static bool is_unchanged(const Copy& copy);

  const Call& host_;
  Call device_;
  std::vector<Copy> copies_;
};

}  // namespace assay::device
