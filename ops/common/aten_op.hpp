#pragma once

#include "backends/libtorch/aten.hpp"
#include "harness/op/op.hpp"

namespace assay::ops {

/// An op whose true values LibTorch computes in f64, and whose bounds are derived by hand.
class AtenOp : public Op, public aten::HasBaseline {
 public:
  using Op::Op;

  Expectation expect(const Call& call, Oracle oracle, const Allowances& allowances) const final;

 protected:
  /// The outputs of a valid call, in f64 where anything rounds.
  virtual aten::Tensors oracle(const Call& call) const = 0;
  /// The bounds of each output. Outputs past the end of the result are exact.
  virtual std::vector<Bounds> bounds(const Call& call, const Allowances& allowances) const = 0;
  /// The same values as `oracle` from a reference kernel, if the op has one.
  virtual std::optional<std::vector<OwnedTensor>> reference_values(const Call&) const {
    return std::nullopt;
  }
};

}  // namespace assay::ops
