#pragma once

#include "assay/ops.hpp"
#include "harness/kernel/support.hpp"
#include "harness/op/op.hpp"

namespace assay {

/// An op derives from this if core has a struct for it. assay's own kernels have just those ops.
class HasCoreStruct {
 public:
  virtual ~HasCoreStruct() = default;
  /// The struct refers to `call` and its case, which must outlive it.
  virtual AnyOp to_any_op(const Call& call) const = 0;
};

/// What assay's own kernels take of `op`: every case, or none.
inline std::optional<Support> own_kernel_support(const Op& op) {
  return dynamic_cast<const HasCoreStruct*>(&op) != nullptr ? std::optional(Support{}) : std::nullopt;
}

/// For a call of an op that has a struct.
inline AnyOp to_any_op(const Call& call) {
  return dynamic_cast<const HasCoreStruct&>(*call.test_case->op).to_any_op(call);
}

}  // namespace assay
