#pragma once

#include "assay/ops.hpp"
#include "harness/kernel/support.hpp"
#include "harness/op/op.hpp"

namespace assay {

/// An op derives from this if core has a struct for it. assay's own kernels have only these ops.
class HasCoreStruct {
 public:
  virtual ~HasCoreStruct() = default;
  /// The struct refers to `call` and its case, which must outlive it.
  virtual AnyOp to_any_op(const Call& call) const = 0;
};

/// The support of assay's own kernels for `op`: every case if it has a core struct, else none.
inline std::optional<Support> own_kernel_support(const Op& op) {
  if (dynamic_cast<const HasCoreStruct*>(&op) == nullptr) return std::nullopt;
  // docs/cpp-api.md promises these.
  return Support{
      .claims = {.negative_strides = true, .concurrent_calls = true, .every_dtype = true}};
}

/// The op of `call` must derive from HasCoreStruct.
inline AnyOp to_any_op(const Call& call) {
  return dynamic_cast<const HasCoreStruct&>(*call.test_case->op).to_any_op(call);
}

}  // namespace assay
