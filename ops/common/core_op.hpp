#pragma once

#include "backends/builtin/core_struct.hpp"
#include "ops/common/aliases.hpp"
#include "ops/common/aten_op.hpp"

namespace assay::ops {

/// The reference kernel's results for a valid call of an op that core has a struct for.
std::vector<OwnedTensor> run_reference(const Call& call);

/// An op that assay has kernels for. core validates its `Struct`. The family's header must declare
/// `oracle_of`, `baseline_of` and `bounds_of` for that struct.
template <class Struct>
class CoreOp : public AtenOp, public HasCoreStruct {
 public:
  using AtenOp::AtenOp;

  /// The struct refers to `call` and its case.
  virtual Struct to_struct(const Call& call) const = 0;

  AnyOp to_any_op(const Call& call) const final { return to_struct(call); }

  std::vector<TensorType> output_types(const Call& call) const final {
    const auto types = assay::output_types(to_struct(call));
    return {types.begin(), types.end()};
  }

  void validate(const Call& call) const final { assay::validate(to_struct(call)); }

  void validate_values(const Call& call) const final {
    if constexpr (requires(Struct op) { assay::validate_values(op); }) {
      assay::validate_values(to_struct(call));
    }
  }

  aten::Baseline baseline(const Call& call) const final { return baseline_of(to_struct(call)); }

 private:
  aten::Tensors oracle(const Call& call) const final { return oracle_of(to_struct(call)); }

  std::vector<Bounds> bounds(const Call& call, const Allowances& allowances) const final {
    return bounds_of(to_struct(call), allowances);
  }

  std::optional<std::vector<OwnedTensor>> reference_values(const Call& call) const override {
    return run_reference(call);
  }
};

/// The first input of a forward op.
inline Parameter self_parameter() {
  return {.name = "self", .kind = ParameterKind::Tensor, .aliases = aliases_of("self")};
}

/// An input that the forward pass saves.
inline Parameter saved_parameter(std::string name, ParameterKind kind = ParameterKind::Tensor) {
  return {.name = std::move(name), .kind = kind, .is_derived = true};
}

inline std::vector<DType> float_dtypes() { return {kFloatDTypes.begin(), kFloatDTypes.end()}; }
inline std::vector<DType> all_dtypes() { return {kAllDTypes.begin(), kAllDTypes.end()}; }

inline TableRow table_row(const TensorView& table, std::int64_t row) {
  return {table.address(row * table.strides[0]),
          table.numel() / table.sizes[0] * size_of(table.dtype)};
}

}  // namespace assay::ops
