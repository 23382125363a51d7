#include "assay/dims.hpp"

#include <fmt/ranges.h>

#include "checks.hpp"

namespace assay {

using checks::reject;

void Dims::throw_too_many() { reject("rank", " is above the limit of {} dims", kMaxRank); }

Dims contiguous_strides(const Dims& sizes) {
  Dims strides = sizes;
  // Unsigned, because the sizes may not have been validated yet.
  std::uint64_t stride = 1;
  for (int d = sizes.size() - 1; d >= 0; --d) {
    strides[d] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(sizes[d], 1);
  }
  return strides;
}

Dims coordinates_of(std::int64_t position, const Dims& sizes) {
  Dims coordinates = sizes;
  for (int d = sizes.size() - 1; d >= 0; --d) {
    coordinates[d] = position % sizes[d];
    position /= sizes[d];
  }
  return coordinates;
}

int wrap_dim(std::int64_t dim, int rank) {
  const int limit = std::max(rank, 1);
  if (dim < -limit || dim >= limit) {
    reject("dim", " = {} is out of range for a {}-D tensor: it must be from {} to {}", dim, rank,
           -limit, limit - 1);
  }
  return static_cast<int>(dim < 0 ? dim + limit : dim);
}

DimMask dim_mask(const Dims& dims, int rank) {
  const DimMask all = (DimMask{1} << rank) - 1;
  DimMask mask = 0;
  for (int i = 0; i < dims.size(); ++i) {
    const int dim = wrap_dim(dims[i], rank);
    if (contains(mask, dim)) reject("dim", "[{}] = {} names dim {} a second time", i, dims[i], dim);
    mask |= DimMask{1} << dim;
  }
  return dims.empty() ? all : mask & all;
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ",")); }

}  // namespace assay
