#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ops/intervals/interval.hpp"

namespace assay::intervals {

using Shape = std::vector<std::int64_t>;

std::int64_t count_of(const Shape& sizes);
Shape dense_strides(const Shape& sizes);

/// Where a tensor's elements lie in its storage.
struct Layout {
  Shape sizes;
  Shape strides;
  std::int64_t offset = 0;

  int rank() const { return static_cast<int>(sizes.size()); }
  std::int64_t count() const { return count_of(sizes); }
  bool is_dense() const;
  /// That of the element at the row-major `position`.
  std::int64_t offset_of(std::int64_t position) const;
  Layout broadcast_to(const Shape& target) const;
  /// Moves `dims` to the end, in the order given.
  Layout with_last(const Shape& dims) const;
  /// Counts a negative `dim` from the end.
  int wrap(std::int64_t dim) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Calls `visit` with the offsets in all `layouts` of each element, in row-major order. The layouts
/// have the same sizes.
template <std::size_t N, class Visit>
void for_each_offset(const std::array<const Layout*, N>& layouts, Visit visit) {
  const Shape& sizes = layouts[0]->sizes;
  const int last = layouts[0]->rank() - 1;
  const std::int64_t count = count_of(sizes);
  const std::int64_t length = last < 0 ? 1 : sizes[last];
  std::array<std::int64_t, N> start{};
  std::array<std::int64_t, N> step{};
  for (std::size_t k = 0; k < N; ++k) {
    start[k] = layouts[k]->offset;
    step[k] = last < 0 ? 0 : layouts[k]->strides[last];
  }
  Shape coordinates(sizes.size());
  for (std::int64_t done = 0; done < count; done += length) {
    std::array<std::int64_t, N> at = start;
    for (std::int64_t i = 0; i < length; ++i) {
      visit(at);
      for (std::size_t k = 0; k < N; ++k) at[k] += step[k];
    }
    for (int d = last - 1; d >= 0; --d) {
      const bool carries = ++coordinates[d] == sizes[d];
      for (std::size_t k = 0; k < N; ++k) {
        start[k] += layouts[k]->strides[d] * (carries ? 1 - sizes[d] : 1);
      }
      if (!carries) break;
      coordinates[d] = 0;
    }
  }
}

/// For indices that have several right answers. Both functions take an offset into the buffer.
struct Choices {
  std::function<bool(std::int64_t offset, std::int64_t index)> admits;
  std::function<std::int64_t(std::int64_t offset)> group;
};

/// Call it before the first write. Otherwise page faults take a third of a large evaluation.
void prefer_huge_pages(void* start, std::size_t bytes);

struct Buffer {
  explicit Buffer(std::int64_t size)
      : size(size), elements(std::make_unique_for_overwrite<Interval[]>(size)) {
    prefer_huge_pages(elements.get(), size * sizeof(Interval));
  }

  std::int64_t size;
  std::unique_ptr<Interval[]> elements;
  std::shared_ptr<const Choices> choices;
  /// If set, every element is an exact number of this type, so rounding to it changes nothing.
  const ElementType* exact_in = nullptr;
};

/// A strided view of intervals. Copies share their elements.
struct Array {
  std::shared_ptr<Buffer> buffer;
  Layout layout;

  /// Dense, and not initialised.
  static Array empty(const Shape& sizes);
  static Array filled(const Shape& sizes, Interval element);

  const Shape& sizes() const { return layout.sizes; }
  std::int64_t count() const { return layout.count(); }
  Interval& at_offset(std::int64_t offset) const { return buffer->elements[offset]; }
  /// Only for a dense array.
  std::span<Interval> elements() const {
    return {buffer->elements.get() + layout.offset, static_cast<std::size_t>(count())};
  }
  Array broadcast_to(const Shape& target) const { return {buffer, layout.broadcast_to(target)}; }
  Array copy() const;
  Array dense() const { return layout.is_dense() ? *this : copy(); }

  template <class Visit>
  void for_each(Visit visit) const {
    for_each_offset<1>({&layout}, [&](const auto& at) { visit(at_offset(at[0])); });
  }

  template <class Function>
  Array map(Function function) const {
    Array result = empty(sizes());
    Interval* out = result.buffer->elements.get();
    for_each([&](const Interval& x) { *out++ = function(x); });
    return result;
  }
};

/// An array seen as the rows that a reduction or a scan works on.
class Rows {
 public:
  Rows(const Array& array, const Shape& dims);

  std::int64_t count() const { return count_; }
  std::int64_t length() const { return length_; }
  std::span<const Interval> operator[](std::int64_t row) const {
    return {first_ + row * length_, static_cast<std::size_t>(length_)};
  }

 private:
  Array dense_;
  const Interval* first_;
  std::int64_t count_ = 1;
  std::int64_t length_ = 1;
};

/// An array of `sizes`, not initialised, whose buffer holds one row along `dim` after another.
Array empty_rows(const Shape& sizes, std::int64_t dim);

}  // namespace assay::intervals
