#pragma once

#include "assay/reduction.hpp"
#include "dense/program.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// A pack of one integer or bool, widened. Its dtype is chosen at run time, which spares a kernel
/// for each.
struct IntegerCell {
  static constexpr int kWidth = 1;

  ASSAY_DEVICE std::int64_t operator[](int) const { return value; }
  ASSAY_DEVICE void set(int, std::int64_t new_value) { value = new_value; }

  ASSAY_DEVICE void load(char* run, std::int64_t stride, const Span<1>& span, Access) {
    char* const address = run + span.first * stride;
    switch (dtype) {
      case DType::I8: return load_as<std::int8_t>(span.has(0), address);
      case DType::I16: return load_as<std::int16_t>(span.has(0), address);
      case DType::I32: return load_as<std::int32_t>(span.has(0), address);
      case DType::I64: return load_as<std::int64_t>(span.has(0), address);
      default: return load_as<std::uint8_t>(span.has(0), address);
    }
  }

  /// Wraps, and for bool takes any value but zero as true.
  ASSAY_DEVICE void store(char* run, std::int64_t stride, const Span<1>& span, Access) const {
    char* const address = run + span.first * stride;
    const bool wanted = span.has(0);
    switch (dtype) {
      case DType::Bool: return store_as<std::uint8_t>(wanted, address, value != 0);
      case DType::I16: return store_as<std::int16_t>(wanted, address, value);
      case DType::I32: return store_as<std::int32_t>(wanted, address, value);
      case DType::I64: return store_as<std::int64_t>(wanted, address, value);
      default: return store_as<std::uint8_t>(wanted, address, value);
    }
  }

  DType dtype;
  std::int64_t value;

 private:
  template <class T>
  ASSAY_DEVICE void load_as(bool wanted, char* address) {
    T element = 0;
    load_if(wanted, as<T>(address), element);
    value = element;  // NOLINT(bugprone-signed-char-misuse): i8 is a number here.
  }

  template <class T>
  static ASSAY_DEVICE void store_as(bool wanted, char* address, std::int64_t number) {
    store_if(wanted, as<T>(address), static_cast<T>(number));
  }
};

/// Every reduction of integers and bools. Sums and products wrap.
struct IntegerProgram {
  using Real = std::int64_t;
  using State = std::int64_t;
  using Givens = Numbers<Real, 0>;
  using Data = IntegerCell;
  static constexpr int kInputs = 1;
  static constexpr int kGivens = 0;
  static constexpr bool kHasManyDims = true;
  static constexpr bool kMaps = false;
  static constexpr bool kNeedsAllRegisters = false;

  ASSAY_DEVICE Data blank() const { return {dtype, 0}; }

  ASSAY_DEVICE Data blank_result() const { return {result_dtype, 0}; }

  ASSAY_DEVICE State identity() const {
    if (reduction == Reduction::Max) return std::numeric_limits<Real>::min();
    if (reduction == Reduction::Min) return std::numeric_limits<Real>::max();
    return reduction == Reduction::Prod ? 1 : 0;
  }

  ASSAY_DEVICE State merge(State a, State b) const {
    if (reduction == Reduction::Max) return a < b ? b : a;
    if (reduction == Reduction::Min) return smaller(a, b);
    const auto x = static_cast<std::uint64_t>(a);
    const auto y = static_cast<std::uint64_t>(b);
    return static_cast<State>(reduction == Reduction::Prod ? x * y : x + y);
  }

  template <class Held>
  ASSAY_DEVICE State fold(const Held& terms, const Givens&) const {
    State state = identity();
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i) {
      if (terms.has(i)) state = merge(state, terms.values[i][0]);
    }
    return state;
  }

  static ASSAY_DEVICE Real finish(State state, const Givens&, std::int64_t) { return state; }

  Reduction reduction;
  DType dtype;
  DType result_dtype;
};

}  // namespace assay::cuda::ASSAY_BACKEND
