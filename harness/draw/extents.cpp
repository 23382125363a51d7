#include "harness/draw/extents.hpp"

#include <algorithm>
#include <bit>

#include "harness/draw/model_sizes.hpp"

namespace assay {
namespace {

std::int64_t near_power_of_two(Draw& draw, int lowest, int highest) {
  const std::int64_t power = std::int64_t{1} << draw.between(lowest, highest);
  return power + draw.one_of({-1, 0, 0, 1, 1, 2, 3});
}

int log2_of(std::int64_t value) { return std::bit_width(static_cast<std::uint64_t>(value)) - 1; }

struct Budget {
  std::int64_t leading;  ///< The main extent, which the scale decides.
  std::int64_t rest;     ///< The largest product of the other extents.
};

Budget draw_budget(Draw& draw, Scale scale) {
  if (scale == Scale::Small) {
    const std::int64_t elements = std::int64_t{32} << 2 * draw.weighted({30, 38, 25, 7});
    const std::int64_t leading = draw_extent(draw, std::min<std::int64_t>(elements, 520));
    return {leading, elements / leading};
  }
  if (scale == Scale::Threshold) {
    const std::int64_t leading = draw.percent(60) ? near_power_of_two(draw, 8, 15)
                                                  : draw.between(256, draw.one_of({1500, 9000}));
    return {leading, std::max<std::int64_t>(draw.one_of({8192, 32768}) / leading, 3)};
  }
  if (scale == Scale::Long) {
    switch (draw.weighted({45, 40, 12, 3})) {
      case 0: return {near_power_of_two(draw, 16, 16), draw.between(1, 4)};
      case 1: return {draw.between(65537, 72000), draw.between(1, 4)};
      case 2: return {draw.between(131000, 270000), 2};
      default: return {near_power_of_two(draw, 19, 20), 1};
    }
  }
  const int bits = draw.percent(98) ? draw.between(14, 17) : draw.between(18, 22);
  const std::int64_t leading =
      draw.between(16, std::int64_t{2} << draw.between(bits / 2 - 2, bits / 2 + 2));
  return {leading, (std::int64_t{1} << bits) / leading};
}

}  // namespace

std::int64_t draw_extent(Draw& draw, std::int64_t limit) {
  if (limit <= 1) return 1;
  switch (draw.weighted({35, 25, 18, 22})) {
    case 0: return draw.between(1, std::min<std::int64_t>(limit, 6));
    case 1: return draw.between(1, std::min<std::int64_t>(limit, 70));
    case 2: return draw.between(1, limit);
    default: return std::min(near_power_of_two(draw, 1, log2_of(limit)), limit);
  }
}

Dims draw_extents(Draw& draw, Scale scale, int count) {
  Dims extents;
  if (count == 0) return extents;
  if (scale == Scale::Model) return draw_model_extents(draw, count);
  if (scale == Scale::Tall) {
    const Dims matrix = draw_tall_matrix(draw);
    for (int d = 0; d < count; ++d) extents.push_back(d < 2 ? matrix[d] : 1);
    draw.shuffle(extents);
    return extents;
  }
  auto [leading, rest] = draw_budget(draw, scale);
  extents.push_back(leading);
  for (int left = count - 1; left > 0; --left) {
    // High ranks need several extents above 1, or they would behave like low ones.
    const std::int64_t limit =
        left > 2 && draw.percent(80) ? std::min<std::int64_t>(rest, 3) : rest;
    const bool takes_all = scale == Scale::Bulk && left == 1;
    const std::int64_t extent =
        takes_all ? draw.between((rest + 1) / 2, rest) : draw_extent(draw, limit);
    extents.push_back(extent);
    rest /= extent;
  }
  draw.shuffle(extents);
  for (bool empty = draw.percent(scale == Scale::Small ? 5 : 1); empty; empty = draw.percent(25)) {
    extents[draw.between(0, count - 1)] = 0;
  }
  return extents;
}

int draw_rank(Draw& draw, Scale scale) {
  if (scale == Scale::Tall) return static_cast<int>(draw.between(1, 2));
  if (scale == Scale::Model) return 2 + draw.weighted({65, 25, 10});
  return draw.weighted({scale == Scale::Small ? 2 : 0, 14, 36, 22, 10, 5, 4, 3, 4});
}

Dims draw_tall_matrix(Draw& draw) {
  return {(1 << 24) + draw.between(10000, 1000000), draw.percent(80) ? 1 : 2};
}

Dims draw_huge_matrix(Draw& draw) {
  const std::int64_t columns = draw.between(1000, 4200);
  return {kHugeElements / columns + 1, columns};
}

}  // namespace assay
