#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "harness/case/case.hpp"

namespace assay {

/// Guarded memory for a tensor that is not an operand of the case. All threads share one pool.
class PooledBuffer {
 public:
  /// All of it starts as `kOutputPoison`. Messages call it by the operand's name.
  explicit PooledBuffer(const Operand& operand);
  PooledBuffer(const PooledBuffer&) = delete;
  PooledBuffer& operator=(const PooledBuffer&) = delete;
  ~PooledBuffer();

  const OutputView& view() const { return view_; }

  /// Such as "wrote just past the end of NAME", if the poison around its elements has changed.
  std::optional<std::string> find_stray_write() const;

  /// Such as "4 bytes past the end of NAME", if `address` is in the guard of a buffer in use.
  static std::optional<std::string> describe_guard(const void* address);

 private:
  struct Slot;
  struct Pool;
  static Pool& pool();

  Slot* slot_;
  OutputView view_;
};

}  // namespace assay
