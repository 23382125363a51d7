#include "system/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace assay {
namespace {

/// A longer length can only come from a worker whose memory is corrupt.
constexpr std::uint64_t kMaxMessageBytes = std::uint64_t{1} << 32;

/// Repeats `step(done, left)`, a read or a write, until `bytes` have moved.
template <class Step>
bool transfer(std::size_t bytes, Step step) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t moved = step(done, bytes - done);
    if (moved > 0) {
      done += moved;
    } else if (moved == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool Channel::send(std::string_view message) const {
  const std::uint64_t length = message.size();
  std::string framed(reinterpret_cast<const char*>(&length), sizeof length);
  framed += message;
  return transfer(framed.size(), [&](std::size_t done, std::size_t left) {
    return ::send(descriptor_, framed.data() + done, left, MSG_NOSIGNAL);
  });
}

bool Channel::receive_raw(void* data, std::size_t bytes) const {
  return transfer(bytes, [&](std::size_t done, std::size_t left) {
    return read(descriptor_, static_cast<char*>(data) + done, left);
  });
}

std::optional<std::string> Channel::receive() const {
  std::uint64_t length = 0;
  if (!receive_raw(&length, sizeof length) || length > kMaxMessageBytes) {
    return std::nullopt;
  }
  std::string message(length, '\0');
  if (!receive_raw(message.data(), length)) return std::nullopt;
  return message;
}

}  // namespace assay
