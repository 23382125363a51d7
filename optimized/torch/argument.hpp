#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/error.hpp"
#include "assay/view.hpp"
#include "storage.hpp"

namespace assay::torch_ops {

#define ASSAY_ROW(member, name, torch, aten, ...) at::ScalarType::aten,
/// In the order of DType.
inline constexpr std::array kScalarTypes{ASSAY_FOR_EACH_DTYPE(ASSAY_ROW)};
#undef ASSAY_ROW

inline at::ScalarType scalar_type_of(DType dtype) {
  return kScalarTypes[static_cast<std::size_t>(dtype)];
}

inline Dims to_dims(at::IntArrayRef values) {
  return Dims(std::span(values.data(), values.size()));
}

/// One argument of a call, read as whichever of assay's types the op needs. It copies no tensor.
class Argument {
 public:
  /// The argument's tensors must be on `device`. Meta tensors are accepted where `device` is the
  /// CPU.
  Argument(const c10::IValue& value, const std::string& name, at::Device device)
      : value_(&value), name_(&name), device_(device) {}

  const c10::IValue& value() const { return *value_; }
  const at::Tensor& tensor() const { return value_->toTensor(); }
  at::ArrayRef<c10::IValue> list() const { return value_->toListRef(); }
  std::int64_t integer() const { return value_->toInt(); }
  bool flag() const { return value_->toBool(); }
  std::string_view text() const { return value_->toStringView(); }

  /// False for an optional tensor that was left out.
  bool present() const { return value_->isTensor() && tensor().defined(); }

  TensorView view() const { return view_of(tensor(), -1); }

  std::optional<TensorView> optional_view() const {
    if (!present()) return std::nullopt;
    return view();
  }

  std::vector<TensorView> views() const {
    std::vector<TensorView> views;
    views.reserve(list().size());
    for (const c10::IValue& member : list()) {
      views.push_back(view_of(member.toTensor(), std::ssize(views)));
    }
    return views;
  }

  /// For a list that the op writes.
  std::vector<OutputView> written_views() const {
    std::vector<OutputView> written;
    written.reserve(list().size());
    for (const c10::IValue& member : list()) {
      const at::Tensor& tensor = member.toTensor();
      const TensorView view = view_of(tensor, std::ssize(written));
      // This also gives a tensor that shares its storage lazily a copy of its own.
      void* const data = tensor.is_meta() ? nullptr : tensor.mutable_data_ptr();
      written.push_back({data, view.dtype, view.sizes, view.strides});
    }
    return written;
  }

  Dims dims() const {
    Dims dims;
    for (const c10::IValue& member : list()) dims.push_back(member.toInt());
    return dims;
  }

  at::DimVector integers() const { return value_->toDimVector(); }

 private:
  /// `member` is the tensor's place in a list, or negative.
  TensorView view_of(const at::Tensor& tensor, std::int64_t member) const {
    if (!tensor.defined()) reject(member, "is None, but must be a tensor");
    if (tensor.layout() != at::kStrided) {
      reject(member, c10::str("has layout ", tensor.layout(), ", but must be dense"));
    }
    if (device_.is_cpu() ? !tensor.is_cpu() && !tensor.is_meta() : tensor.device() != device_) {
      reject(member, c10::str("is on ", tensor.device(), ", but must be on ",
                              device_.is_cpu() ? "the CPU" : device_.str()));
    }
    const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
    if (type == kScalarTypes.end() || is_float8(static_cast<DType>(type - kScalarTypes.begin()))) {
      reject(member, c10::str("has the unsupported dtype ", tensor.scalar_type()));
    }
    const auto dtype = static_cast<DType>(type - kScalarTypes.begin());
    const void* data = tensor.is_meta() ? nullptr : data_of(tensor, member);
    // torch.frombuffer can make such a tensor.
    if ((reinterpret_cast<std::uintptr_t>(data) & (size_of(dtype) - 1)) != 0) {
      reject(member, "starts at an address that is not a multiple of its element size");
    }
    return {data, dtype, to_dims(tensor.sizes()), to_dims(tensor.strides())};
  }

  const void* data_of(const at::Tensor& tensor, std::int64_t member) const {
    if (const auto problem = storage_problem(tensor)) reject(member, *problem);
    // Inside __torch_dispatch__, the dispatcher no longer resolves these.
    if (tensor.is_neg()) reject(member, "is a negated view: call resolve_neg() on it first");
    return tensor.const_data_ptr();
  }

  [[noreturn]] void reject(std::int64_t member, const std::string& problem) const {
    const std::string place = member < 0 ? "" : "[" + std::to_string(member) + "]";
    throw InvalidArgument(*name_ + place, " " + problem);
  }

  const c10::IValue* value_;
  const std::string* name_;
  at::Device device_;
};

}  // namespace assay::torch_ops
