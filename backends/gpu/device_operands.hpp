#pragma once

#include <map>
#include <vector>

#include "harness/case/call.hpp"
#include "backends/gpu/block.hpp"

namespace assay::device {

/// The device memory that one kernel's mirrors share.
struct DeviceMemoryCache {
  /// By operand number. A case of the same layout gets the same addresses, as it does on the host.
  std::vector<Block> guarded;
  /// By host address, because the slots of a benchmark row share their table.
  std::map<const void*, std::weak_ptr<std::byte>> resident_inputs;
};

/// A call's operands on the device, with the same strides and alignment. A guarded operand brings
/// its gaps and slack, and lies as close to a guard as it does on the host.
class DeviceOperands {
 public:
  /// Queues the copies of the inputs. `host` must outlive this. Throws Declined if memory is short.
  DeviceOperands(const Call& host, DeviceMemoryCache& store);

  const Call& host() const { return host_; }
  const Call& device() const { return device_; }

  /// Queues the copies of the outputs, which hold poison.
  void send_outputs() const;

  /// Brings every byte of a guarded call back, so that the host's checks see all that the kernel
  /// wrote. Of another call it brings the outputs, and throws FatalFault if an input has changed.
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
    bool is_shared = false;  ///< Another mirror has sent it.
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
