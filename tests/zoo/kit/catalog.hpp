#pragma once

#include <stdexcept>

#include "assay/plugin.h"
#include "kit/steps.hpp"

namespace assay::zoo {

/// Thrown to decline a case. Any other exception is reported as an error.
class Decline : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One named kernel of this plug-in. It starts as the plain kernel.
class ZooKernel {
 public:
  /// `change(Steps<T>&)` replaces steps, and is called for both accumulators.
  template <class Change>
  ZooKernel& steps(Change change) {
    change(definition_.single);
    change(definition_.wide);
    return *this;
  }

  ZooKernel& table_steps(const TableSteps& steps) {
    definition_.tables = steps;
    return *this;
  }

  template <class Op>
  ZooKernel& before(void (*hook)(Op&)) {
    definition_.before = for_op(hook);
    return *this;
  }

  template <class Op>
  ZooKernel& after(void (*hook)(Op&)) {
    definition_.after = for_op(hook);
    return *this;
  }

  /// Replaces all validation.
  template <class Op>
  ZooKernel& validation(void (*hook)(Op&)) {
    definition_.validate = for_op(hook);
    return *this;
  }

  /// Only the fields of `claims` from `dtypes` to `num_outputs` are used.
  ZooKernel& claims(const AssayKernel& claims) {
    claims_ = claims;
    return *this;
  }

  const KernelDefinition& definition() const { return definition_; }
  const AssayKernel& claims() const { return claims_; }

 private:
  template <class Op>
  static std::function<void(AnyOp&)> for_op(void (*hook)(Op&)) {
    if constexpr (std::is_same_v<Op, AnyOp>) {
      return hook;
    } else {
      return [hook](AnyOp& op) { hook(std::get<Op>(op)); };
    }
  }

  KernelDefinition definition_;
  AssayKernel claims_{};
};

/// Adds a kernel to the plug-in, for `ops`: names with spaces between them.
ZooKernel& add(const char* name, const char* ops);

/// An embedding_bag kernel that writes only `output`, as most users' kernels do.
inline ZooKernel& add_pooling(const char* name) {
  return add(name, "embedding_bag").claims({.num_outputs = 1});
}

/// Calls a function that adds kernels, as the plug-in is loaded.
struct Registration {
  explicit Registration(void (*add_kernels)()) { add_kernels(); }
};

}  // namespace assay::zoo
