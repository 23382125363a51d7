#include <bit>

#include "assay/elements.hpp"
#include "harness/ops/families.hpp"

namespace assay {
namespace {

bool has_last_dim(DimMask dims, int rank) { return rank == 0 || contains(dims, rank - 1); }

std::string describe_mode(const Case& spec) {
  const int rank = sliced_sizes(spec).size();
  const DimMask dims = sliced_dims(spec, rank);
  const int count = std::popcount(dims);
  if (count > 1) return count == rank ? "all dims" : "several dims";
  return has_last_dim(dims, rank) ? "last dim" : "inner dim";
}

void add_traits(const Call& call, Traits& traits) {
  const Dims sizes = sliced_sizes(*call.spec);
  const DimMask dims = sliced_dims(*call.spec, sizes.size());
  traits["length"] = slice_count(sizes, ~dims);
  traits["last_dim"] = has_last_dim(dims, sizes.size()) ? 1 : 0;
}

}  // namespace

DimMask sliced_dims(const Case& spec, int rank) {
  try {
    const OptionValue& dim = spec.option_value("dim");
    const auto* const list = std::get_if<IntList>(&dim);
    return dim_mask(list ? Dims(*list) : Dims{std::get<std::int64_t>(dim)}, rank);
  } catch (const InvalidArgument&) {
    return 0;
  }
}

Dims sliced_sizes(const Case& spec) {
  if (const Operand* self = spec.find("self")) return self->sizes;
  if (!spec.op->parameter("input_sizes")) return spec.inputs.front().sizes;
  const auto& sizes = spec.option<IntList>("input_sizes");
  return Dims(std::span(sizes).first(std::min<std::size_t>(sizes.size(), kMaxRank)));
}

OpDefinition sliced_op(std::string name, std::vector<Parameter> parameters) {
  return {.name = std::move(name),
          .parameters = std::move(parameters),
          .dtypes = kFloatDTypes,
          .mode = describe_mode,
          .add_traits = add_traits,
          .trait_names = {"length", "last_dim"}};
}

}  // namespace assay
