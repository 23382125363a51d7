#include "ops/intervals/array.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace assay::intervals {

std::int64_t count_of(const Shape& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
}

Shape dense_strides(const Shape& sizes) {
  Shape strides(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies<>());
  return strides;
}

bool Layout::is_dense() const {
  std::int64_t expected = 1;
  for (int d = rank() - 1; d >= 0; --d) {
    if (sizes[d] != 1 && strides[d] != expected) return false;
    expected *= sizes[d];
  }
  return true;
}

std::int64_t Layout::offset_of(std::int64_t position) const {
  std::int64_t result = offset;
  for (int d = rank() - 1; d >= 0; --d) {
    result += position % sizes[d] * strides[d];
    position /= sizes[d];
  }
  return result;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout result{target, Shape(target.size()), offset};
  for (int d = 0; d < rank(); ++d) {
    if (sizes[d] == 1) continue;
    const int to = d + result.rank() - rank();
    if (to < 0 || sizes[d] != target[to]) throw std::runtime_error("its sizes do not broadcast");
    result.strides[to] = strides[d];
  }
  return result;
}

int Layout::wrap(std::int64_t dim) const {
  return static_cast<int>(dim < 0 ? dim + std::max(rank(), 1) : dim);
}

Layout Layout::with_last(const Shape& dims) const {
  if (rank() == 0) return *this;
  Shape order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (const std::int64_t dim : dims) {
    std::erase(order, wrap(dim));
    order.push_back(wrap(dim));
  }
  Layout result = *this;
  for (int d = 0; d < rank(); ++d) {
    result.sizes[d] = sizes[order[d]];
    result.strides[d] = strides[order[d]];
  }
  return result;
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

Array Array::empty(const Shape& sizes) {
  return {std::make_shared<Buffer>(count_of(sizes)), {sizes, dense_strides(sizes)}};
}

Array Array::filled(const Shape& sizes, Interval element) {
  Array result = empty(sizes);
  std::ranges::fill(result.elements(), element);
  return result;
}

Array Array::copy() const {
  return map([](const Interval& x) { return x; });
}

Rows::Rows(const Array& array, const Shape& dims)
    : dense_(Array{array.buffer, array.layout.with_last(dims)}.dense()),
      first_(dense_.elements().data()) {
  const int kept = dense_.layout.rank() - static_cast<int>(dims.size());
  for (int d = 0; d < dense_.layout.rank(); ++d) (d < kept ? count_ : length_) *= dense_.sizes()[d];
}

Array empty_rows(const Shape& sizes, std::int64_t dim) {
  Array result = Array::empty(sizes);
  if (sizes.empty()) return result;
  const int moved = result.layout.wrap(dim);
  Shape strides = dense_strides(result.layout.with_last({moved}).sizes);
  std::rotate(strides.begin() + moved, strides.end() - 1, strides.end());
  result.layout.strides = strides;
  return result;
}

}  // namespace assay::intervals
