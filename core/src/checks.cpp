#include "checks.hpp"

#include <algorithm>
#include <string>

#include "assay/elements.hpp"

namespace assay::checks {

void reject_with(Name name, fmt::string_view format, fmt::format_args arguments) {
  const std::string member = name.member < 0 ? "" : fmt::format("[{}]", name.member);
  throw InvalidArgument(name.argument, member + fmt::vformat(format, arguments));
}

void check_sizes(Name name, const Dims& sizes) {
  std::int64_t bytes = size_of(DType::F64);
  for (int d = 0; d < sizes.size(); ++d) {
    if (sizes[d] < 0) reject(name, " has the negative size {} in dim {}", sizes[d], d);
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(sizes[d], 1), &bytes)) {
      reject(name, " has shape {}, which is too large to address", to_string(sizes));
    }
  }
}

void check_view(Name name, const TensorView& view) {
  check_sizes(name, view.sizes);
  if (is_float8(view.dtype))
    reject(name, " has dtype {}, which no kernel takes", name_of(view.dtype));
  if (view.strides.size() != view.rank()) {
    reject(name, " has {} sizes but {} strides", view.rank(), view.strides.size());
  }
}

void check_float(Name name, const TensorView& view) {
  check_view(name, view);
  if (!is_float(view.dtype)) {
    reject(name, " has dtype {}, but must be f16, bf16, f32 or f64", name_of(view.dtype));
  }
}

void check_index(Name name, const TensorView& view) {
  check_view(name, view);
  if (!is_index(view.dtype)) {
    reject(name, " has dtype {}, but must be i32 or i64", name_of(view.dtype));
  }
}

void check_rank(Name name, const TensorView& view, int rank) {
  if (view.rank() != rank) {
    reject(name, " has shape {}, but must be {}-D", to_string(view.sizes), rank);
  }
}

void check_type(Name name, const TensorView& view, const TensorType& expected) {
  check_view(name, view);
  if (view.dtype != expected.dtype) {
    reject(name, " has dtype {}, but must be {}", name_of(view.dtype), name_of(expected.dtype));
  }
  if (view.sizes != expected.sizes) {
    reject(name, " has shape {}, but must be {}", to_string(view.sizes), to_string(expected.sizes));
  }
}

void check_output(Name name, const OutputView& view, const TensorType& expected) {
  check_type(name, view, expected);
  for (int d = 0; d < view.rank(); ++d) {
    if (view.strides[d] == 0 && view.sizes[d] > 1 && view.numel() > 0) {
      reject(name, " has stride 0 in dim {}, but an output must not overlap itself", d);
    }
  }
}

void check_row_numbers(Name name, const TensorView& indices, std::int64_t begin, std::int64_t end,
                       std::int64_t rows, std::int64_t lowest) {
  for (std::int64_t position = begin; position < end; ++position) {
    const std::int64_t row = integer_at(indices, position);
    if (row < lowest || row >= rows) {
      reject(name, "{} = {} is out of range for a table of {} rows",
             to_string(coordinates_of(position, indices.sizes)), row, rows);
    }
  }
}

void check_offset_values(const TensorView& offsets, std::int64_t num_indices) {
  std::int64_t previous = 0;
  for (std::int64_t i = 0; i < offsets.sizes[0]; ++i) {
    const std::int64_t offset = integer_at(offsets, i);
    if (i == 0 && offset != 0) reject("offsets", "[0] = {}, but must be 0", offset);
    if (offset < previous) {
      reject("offsets", "[{}] = {} is less than the offset before it, {}", i, offset, previous);
    }
    if (offset > num_indices) {
      reject("offsets", "[{}] = {} is past the end of the {} indices", i, offset, num_indices);
    }
    previous = offset;
  }
}

}  // namespace assay::checks
