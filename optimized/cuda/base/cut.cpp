#include "base/cut.hpp"

#include "base/grid.hpp"

namespace assay::cuda {
namespace {

/// A shorter run is not peeled: the accesses to its head and tail would cost more than the aligned
/// accesses between them save.
constexpr std::int64_t kShortestPeeledBytes = 1024;

}  // namespace

Cut cut_run(std::int64_t length, const Alignment& alignment, const CutRules& rules) {
  const std::int64_t size = alignment.element_size();
  const std::int64_t bytes = length * size;
  const std::int64_t width = kPackBytes / size;
  const std::int64_t longest_shift = kSectorBytes / size - 1;
  const bool dense = alignment.is_dense();

  if (dense && alignment.is_aligned(kPackBytes)) {
    return {length, divide_up(length, width), 1, Access::Whole};
  }
  if (dense && rules.may_peel && alignment.is_congruent(kPackBytes) &&
      bytes >= kShortestPeeledBytes) {
    const std::int64_t packs = round_up(divide_up(length + longest_shift, width), 2);
    return {length, packs, 1, Access::Whole, true};
  }

  constexpr int kHalfBytes = kPackBytes / 2;
  const bool halves = rules.has_halves && dense && size < kHalfBytes &&
                      alignment.is_aligned(kHalfBytes) && bytes % kHalfBytes == 0;
  const std::int64_t accesses = halves ? bytes / kHalfBytes : length;
  const int lanes = threads_for(rules.spreads ? accesses : divide_up(length, width), kWarp);
  const bool peeled = dense && rules.may_peel && lanes == kWarp && accesses > kWarp;
  const std::int64_t packs =
      round_up(divide_up(length + (peeled ? longest_shift : 0), width), lanes);
  return {length, packs, lanes, halves ? Access::Half : Access::Element, peeled};
}

Cut cut_into_elements(std::int64_t length) { return {length, length}; }

}  // namespace assay::cuda
