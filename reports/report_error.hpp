#pragma once

#include <stdexcept>

namespace assay::reports {

/// A report cannot be read or written. The message names the file and the cause.
class ReportError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace assay::reports
