#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// One end of a socket that carries whole messages.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  /// False if the other side has gone.
  bool send(std::string_view message) const;
  /// Blocks. Nothing if the other side has gone.
  std::optional<std::string> receive() const;

  /// Bytes that were sent without a length. False if the other side has gone.
  bool receive_raw(void* data, std::size_t bytes) const;

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace assay
