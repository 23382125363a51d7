#pragma once

#include "ops/common/core_op.hpp"
#include "ops/common/slice_generator.hpp"
#include "ops/common/sliced_dims.hpp"

namespace assay::ops {

/// An op that works on slices along its `dim` option.
template <class Struct>
class SlicedOp : public CoreOp<Struct> {
 public:
  using CoreOp<Struct>::CoreOp;

  std::string mode(const Case& test_case) const override { return sliced_mode(test_case); }
  std::vector<Axis> axes(const Case& test_case) const final { return slice_axes(test_case); }
  std::vector<Edit> simplifications(const Case& test_case) const final {
    return slice_simplifications(test_case);
  }
  bool may_lie_on(std::size_t, std::string_view input) const final {
    const bool reduces = this->parameter("keepdim") != nullptr;
    return !reduces || (this->gradient_of && input == "self");
  }
  std::vector<std::string> trait_names() const final { return {"length", "last_dim"}; }
  void add_traits(const Call& call, Traits& traits) const final { add_slice_traits(call, traits); }
};

}  // namespace assay::ops
