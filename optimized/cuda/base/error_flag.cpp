#include <fmt/format.h>

#include "assay/cuda_context.hpp"
#include "assay/dims.hpp"
#include "base/problem.hpp"

namespace assay::cuda {
namespace {

std::string out_of_range(const ErrorFlag& flag) {
  const Dims place = flag.columns == 0
                         ? Dims{flag.position}
                         : Dims{flag.position / flag.columns, flag.position % flag.columns};
  return fmt::format("{} = {} is out of range for a table of {} rows", to_string(place), flag.value,
                     flag.limit);
}

InvalidArgument bad_offset(const ErrorFlag& flag, std::string_view complaint) {
  return {"offsets", fmt::format("[{}] = {}{}", flag.position, flag.value, complaint)};
}

}  // namespace

void throw_if_raised(const ErrorFlag& flag) {
  switch (static_cast<Problem>(flag.problem)) {
    case Problem::None: return;
    case Problem::Index: throw InvalidArgument("indices", out_of_range(flag));
    case Problem::MaxIndex: throw InvalidArgument("max_indices", out_of_range(flag));
    case Problem::MemberIndex:
      throw InvalidArgument("indices_group",
                            fmt::format("[{}]{}", flag.member, out_of_range(flag)));
    case Problem::FirstOffset: throw bad_offset(flag, ", but must be 0");
    case Problem::FallingOffset:
      throw bad_offset(flag, fmt::format(" is less than the offset before it, {}", flag.limit));
    case Problem::OffsetPastEnd:
      throw bad_offset(flag, fmt::format(" is past the end of the {} indices", flag.limit));
    case Problem::LastOffset:
      throw bad_offset(flag, fmt::format(", but must be the number of indices, {}", flag.limit));
  }
  throw RuntimeError("the error flag holds no known problem; it must start as all zeros");
}

}  // namespace assay::cuda
