#pragma once

#include <cstdint>
#include <string_view>

namespace assay::intervals {

/// A dtype of PyTorch. A reference may use more of them than a kernel's operands can have.
struct ElementType {
  std::string_view name;  ///< As in PyTorch, without "torch.".
  int bytes;
  double lowest;
  double largest;
  int precision = 0;     ///< Bits of significand, the hidden one included. 0 for integers.
  int min_exponent = 0;  ///< Of the smallest normal number.
  double (*load)(const void*);

  bool is_float() const { return precision > 0; }
  bool is_bool() const { return largest == 1; }
  /// Whether it is a float with fewer bits than f32.
  bool is_narrow() const { return is_float() && bytes < 4; }
  /// To nearest, ties to even, as if the exponent had no upper limit.
  double round(double x) const;
  /// Brings a whole number into the range of an integer type, as an overflow does.
  double wrap(double x) const;
};

/// Throws std::runtime_error for a dtype that intervals do not support.
const ElementType& element_type(std::string_view name);

}  // namespace assay::intervals
