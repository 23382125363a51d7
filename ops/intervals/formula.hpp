#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <variant>

#include "assay/view.hpp"

namespace assay::intervals {

class Formula;

/// A tensor within a formula. Its operators broadcast, and are those of PyTorch.
class Term {
 public:
  const Dims& sizes() const { return type_.sizes; }

  Term to(DType dtype) const;
  /// As f32, unless it is f64.
  Term widened() const { return type_.dtype == DType::F64 ? *this : to(DType::F32); }
  Term pow(int exponent) const;
  Term rsqrt() const;
  /// Over the last dim, which stays with size 1.
  Term row_mean() const;
  /// Sums over the dims along which a tensor of these sizes would be broadcast.
  Term sum_to(const Dims& sizes) const;

  using Operand = std::variant<Term, double>;
  Term operator+(const Operand& other) const { return combine("add", other); }
  Term operator-(const Operand& other) const { return combine("sub", other); }
  Term operator*(const Operand& other) const { return combine("mul", other); }
  Term operator/(const Operand& other) const { return combine("div", other); }

 private:
  friend class Formula;

  Term(Formula& formula, std::size_t storage, const TensorType& type)
      : formula_(&formula), storage_(storage), type_(type) {}

  nlohmann::json described() const;
  /// Calls `op` with this as `self`.
  Term call(const char* op, const TensorType& result, nlohmann::json arguments) const;
  Term combine(const char* op, const Operand& other) const;

  Formula* formula_;
  std::size_t storage_;
  TensorType type_;
};

/// Writes the trace that the recorder would write for a reference, without Python.
class Formula {
 public:
  /// The next of the inputs that `evaluate` gets.
  Term input(const TensorType& type);
  /// A tensor of the shape [0].
  Term empty(DType dtype);
  std::string trace(std::span<const Term> outputs) const;

 private:
  friend class Term;

  Term allocate(const TensorType& type);
  Term call(const char* op, const TensorType& result, nlohmann::json arguments);

  nlohmann::json storages_ = nlohmann::json::array();
  nlohmann::json inputs_ = nlohmann::json::array();
  nlohmann::json calls_ = nlohmann::json::array();
};

}  // namespace assay::intervals
