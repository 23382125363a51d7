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
class Specimen {
 public:
  /// `change(Steps<T>&)` replaces steps, and is called for both accumulators.
  template <class Change>
  Specimen& steps(Change change) {
    change(recipe_.single);
    change(recipe_.wide);
    return *this;
  }

  template <class Op>
  Specimen& before(void (*hook)(Op&)) {
    recipe_.before = for_op(hook);
    return *this;
  }

  template <class Op>
  Specimen& after(void (*hook)(Op&)) {
    recipe_.after = for_op(hook);
    return *this;
  }

  /// Replaces all validation.
  template <class Op>
  Specimen& validation(void (*hook)(Op&)) {
    recipe_.validate = for_op(hook);
    return *this;
  }

  /// The members of `claims` from `dtypes` to `num_outputs` count.
  Specimen& claims(const AssayKernel& claims) {
    claims_ = claims;
    return *this;
  }

  const Recipe& recipe() const { return recipe_; }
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

  Recipe recipe_;
  AssayKernel claims_{};
};

/// Adds a kernel to the plug-in, for `ops`: names with spaces between them.
Specimen& add(const char* name, const char* ops);

/// An embedding_bag kernel that writes only `output`, as most users' kernels do.
inline Specimen& add_pooling(const char* name) {
  return add(name, "embedding_bag").claims({.num_outputs = 1});
}

/// Calls a function that adds kernels, as the plug-in is loaded.
struct Registration {
  explicit Registration(void (*add_kernels)()) { add_kernels(); }
};

}  // namespace assay::zoo
