#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace assay {

inline constexpr int kMaxRank = 16;

/// Sizes, strides or dim numbers, stored inline so that calling a kernel allocates nothing.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  /// Throws InvalidArgument past kMaxRank entries.
  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) throw_too_many();
    values_[size_++] = value;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](std::int64_t i) { return values_[i]; }
  std::int64_t operator[](std::int64_t i) const { return values_[i]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }

 private:
  [[noreturn]] static void throw_too_many();

  std::array<std::int64_t, kMaxRank> values_{};
  int size_ = 0;
};

/// A set of dims: bit d stands for dim d.
using DimMask = std::uint32_t;

constexpr bool contains(DimMask mask, std::int64_t dim) { return (mask >> dim & 1U) != 0; }

inline std::int64_t product(const Dims& sizes) {
  // Unsigned, because huge sizes may wrap before a zero is reached.
  std::uint64_t result = 1;
  for (const std::int64_t size : sizes) result *= static_cast<std::uint64_t>(size);
  return static_cast<std::int64_t>(result);
}

/// Row-major strides, in elements.
Dims contiguous_strides(const Dims& sizes);

/// The coordinates of the element at row-major `position`.
Dims coordinates_of(std::int64_t position, const Dims& sizes);

/// Counts a negative `dim` from the end. As in PyTorch, rank 0 takes 0 and -1, and gives 0.
/// Throws InvalidArgument if `dim` is out of range.
int wrap_dim(std::int64_t dim, int rank);

/// The dims that a PyTorch dim list names: all of them if it is empty. Throws on a repeat.
DimMask dim_mask(const Dims& dims, int rank);

/// "[2,3]".
std::string to_string(const Dims& dims);

}  // namespace assay
