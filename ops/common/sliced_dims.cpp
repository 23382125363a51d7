#include <bit>

#include "assay/elements.hpp"
#include "ops/common/sliced_dims.hpp"

namespace assay::ops {
namespace {

bool has_last_dim(DimMask dims, int rank) { return rank == 0 || contains(dims, rank - 1); }

}  // namespace

std::string sliced_mode(const Case& test_case) {
  const int rank = sliced_sizes(test_case).size();
  const DimMask dims = sliced_dims(test_case, rank);
  const int count = std::popcount(dims);
  if (count > 1) return count == rank ? "all dims" : "several dims";
  return has_last_dim(dims, rank) ? "last dim" : "inner dim";
}

void add_slice_traits(const Call& call, Traits& traits) {
  const Dims sizes = sliced_sizes(*call.test_case);
  const DimMask dims = sliced_dims(*call.test_case, sizes.size());
  traits["length"] = slice_count(sizes, ~dims);
  traits["last_dim"] = has_last_dim(dims, sizes.size()) ? 1 : 0;
}

DimMask sliced_dims(const Case& test_case, int rank) {
  try {
    const OptionValue& dim = test_case.option_value("dim");
    const auto* const list = std::get_if<IntList>(&dim);
    return dim_mask(list ? Dims(*list) : Dims{std::get<std::int64_t>(dim)}, rank);
  } catch (const InvalidArgument&) {
    return 0;
  }
}

Dims sliced_sizes(const Case& test_case) {
  if (const Operand* self = test_case.find("self")) return self->sizes;
  if (!test_case.op->parameter("input_sizes")) return test_case.inputs.front().sizes;
  const auto& sizes = test_case.option<IntList>("input_sizes");
  return Dims(std::span(sizes).first(std::min<std::size_t>(sizes.size(), kMaxRank)));
}

}  // namespace assay::ops
