#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/intervals/array.hpp"

namespace assay::intervals {

/// A trace has no view ops. Each tensor is a layout over a storage, as in PyTorch.
struct TensorRef {
  std::int64_t storage = -1;  ///< -1 for a result that the op left undefined.
  const ElementType* type = nullptr;
  Layout layout;

  friend bool operator==(const TensorRef&, const TensorRef&) = default;
};

struct Argument {
  enum class Kind : std::uint8_t { None, Bool, Integer, Float, String, Tensor, List };

  std::string name;
  Kind kind = Kind::None;
  double number = 0;
  double radius = 0;  ///< Of a number that the reference has computed from its options.
  std::int64_t integer = 0;
  std::string text;
  TensorRef tensor;
  std::vector<Argument> items;
  /// Whether it is a sum that only this call reads, and adds more terms to.
  bool is_partial_sum = false;

  bool is_tensor() const { return kind == Kind::Tensor; }

  template <class Visit>
  void for_each_tensor(const Visit& visit) const {
    if (is_tensor()) visit(tensor);
    for (const Argument& item : items) item.for_each_tensor(visit);
  }
};

/// What a result is later multiplied by. A kernel may move such a factor inside a sum.
enum class Scaling : std::uint8_t { None, ByTensor, ByNumber };

struct Instruction {
  std::string op;      ///< "add", for the in-place and out= forms too.
  std::string schema;  ///< "aten::add_.Tensor".
  std::vector<Argument> arguments;
  std::vector<TensorRef> results;
  /// For an addition or a sum: the terms of the whole sum that it is a part of.
  std::int64_t terms_in_all = 0;
  Scaling scaling = Scaling::None;

  bool is_scaled() const { return scaling != Scaling::None; }

  /// An argument that was left out is None.
  const Argument& operator[](std::string_view name) const;
};

struct StorageInfo {
  const ElementType* type;
  std::int64_t size;
  std::string_view constant;  ///< Its bytes at the start, if it came from outside the reference.
};

/// It points into the bytes that it was parsed from.
struct Trace {
  std::vector<StorageInfo> storages;
  std::vector<TensorRef> inputs;
  std::vector<TensorRef> outputs;
  std::vector<Instruction> instructions;
};

Trace parse_trace(std::string_view bytes);

}  // namespace assay::intervals
