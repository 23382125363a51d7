#pragma once

#include <cstdint>

#include "assay/view.hpp"

namespace assay::zoo {

using Index = std::int64_t;

/// Evenly spaced elements: the unit in which kernels read and write. Inputs are not const, because
/// some faults write to them.
struct Line {
  char* data = nullptr;
  DType dtype = DType::F32;
  Index size = 1;
  Index stride = 1;

  char* at(Index i) const { return data + i * stride * size_of(dtype); }
  Line part(Index first, Index count) const { return {at(first), dtype, count, stride}; }
  bool dense() const { return stride == 1 || size == 1; }
  Index bytes() const { return size * size_of(dtype); }
};

template <class Element = char>
Element* writable(const void* address) {
  return const_cast<Element*>(static_cast<const Element*>(address));
}

/// The first line along the last dim of `view`.
inline Line line_of(const TensorView& view) {
  char* const data = writable(view.data);
  const int last = view.rank() - 1;
  return last < 0 ? Line{data, view.dtype}
                  : Line{data, view.dtype, view.sizes[last], view.strides[last]};
}

/// Calls `visit(line, position of its first element)` for each line of `view`, in row-major order.
template <class Visit>
void for_each_line(const TensorView& view, Visit visit) {
  const Index count = view.numel();
  Line line = line_of(view);
  Index coordinates[kMaxRank] = {};
  for (Index position = 0; position < count; position += line.size) {
    visit(line, position);
    for (int d = view.rank() - 2; d >= 0; --d) {
      const bool wraps = ++coordinates[d] == view.sizes[d];
      line.data += (wraps ? 1 - view.sizes[d] : 1) * view.strides[d] * size_of(view.dtype);
      if (!wraps) break;
      coordinates[d] = 0;
    }
  }
}

/// Lines that lie `pitch` elements apart.
struct Table {
  Line first;
  Index pitch = 0;
};

/// A 2-D view as its rows, or a 1-D view as rows of one element.
inline Table table_of(const TensorView& view) {
  const Line line = line_of(view);
  return {view.rank() == 1 ? line.part(0, 1) : line, view.strides[0]};
}

}  // namespace assay::zoo
