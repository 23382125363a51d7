#pragma once

#include <stdexcept>

namespace assay {

/// A mistake in flags, files or set-up. The program prints the message and exits with status 2, so
/// the message names the cause and, where it can, the fix.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace assay
