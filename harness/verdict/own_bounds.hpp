#pragma once

#include "harness/verdict/expectation.hpp"

namespace assay {

/// An op derives from this if assay's own kernels promise more than other kernels must. They are
/// then judged by that promise, on special values too.
class HasOwnBounds {
 public:
  virtual ~HasOwnBounds() = default;
  virtual Expectation expect_of_own_kernels(const Call& call,
                                            const Allowances& allowances) const = 0;
};

}  // namespace assay
