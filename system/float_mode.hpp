#pragma once

#include <cfenv>
#include <limits>

namespace assay {

/// Puts this thread's rounding and flush-to-zero modes back when it ends.
class SavedFloatMode {
 public:
  SavedFloatMode() { fegetmode(&mode_); }
  SavedFloatMode(const SavedFloatMode&) = delete;
  SavedFloatMode& operator=(const SavedFloatMode&) = delete;
  ~SavedFloatMode() { fesetmode(&mode_); }

  bool has_other_rounding() const { return std::fegetround() != rounding_; }
  bool has_begun_flushing() const { return flushes_subnormals() && !flushed_; }

 private:
  static bool flushes_subnormals() {
    volatile float tiny = std::numeric_limits<float>::min();
    tiny = tiny / 2;
    return tiny * 2 == 0;
  }

  femode_t mode_{};
  int rounding_ = std::fegetround();
  bool flushed_ = flushes_subnormals();
};

}  // namespace assay
