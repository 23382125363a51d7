#include "harness/draw/values.hpp"

#include <cmath>
#include <limits>

#include "harness/bounds/error_model.hpp"

// C++ does not fix the evaluation order of arguments, so each draw here stands in its own statement
// or within braces.
namespace assay {
namespace {

/// Indices into a huge table name only this many of its last rows.
constexpr double kRowsInUse = 2000;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Steps = std::vector<PatternStep>;

double draw_sign(Draw& draw) { return draw.percent(50) ? 1 : -1; }

Steps draw_extremes(Draw& draw, const FloatFormat& format) {
  const double seed = draw.seed();
  const double large = draw_sign(draw) * format.largest();
  const double low = format.min_exponent;
  const double high = format.max_exponent;
  switch (draw.weighted({3, 2, 2, 2, 2, 2})) {
    case 0: return {{"uniform", {seed, large / 2, large}}};
    case 1: return {{"uniform", {seed, -large, large}}};
    case 2: return {{"spread", {seed, low - format.precision, low + 2}}};
    case 3: return {{"spread", {seed, low, high - 1}}};
    case 4: return {{"spread", {seed, -std::min(high, 24.0) + 3, std::min(high, 24.0) - 3}}};
    default:
      return {{"pick",
               {seed, 0, -0.0, 1, -1, large, -large, format.smallest(), kInfinity, -kInfinity}}};
  }
}

Steps draw_ties(Draw& draw) {
  const double seed = draw.seed();
  switch (draw.weighted({3, 2, 2, 2, 1, 2})) {
    case 0: return {{"pick", {seed, -1.5, 0.25, 3}}};
    case 1: return {{"pick", {seed, 0, -0.0}}};
    case 2: return {{"pick", {seed, 0, -0.0, draw_sign(draw)}}};
    case 3: return {{"const", {draw.one_of({0.0, -0.0, 0.1, -0.7, 1.0 / 3})}}};
    case 4:
      return {{"pick", {seed, draw_sign(draw) * kInfinity, draw.one_of({1.0, -1.0, kInfinity})}}};
    default: return {{"const", {draw_sign(draw) * kInfinity}}};
  }
}

Steps draw_terms(Draw& draw, const TensorType& type, SliceGeometry geometry) {
  const double seed = draw.seed();
  const double sign = draw_sign(draw);
  const auto numel = static_cast<double>(std::max<std::int64_t>(product(type.sizes), 1));
  switch (draw.weighted({22, 7, 18, 12, 7, 10, 9, 5, 6, 4})) {
    case 0: return {{"normal", {seed, 0, 1}}};
    case 1: return {{"normal", {seed, 0, draw.one_of({1e-3, 10.0, 100.0, 5000.0})}}};
    case 2: return draw_whole_numbers(draw).steps;
    case 3: {
      const double scale = sign * draw.one_of({1.0, 1.0, 0.01, 100.0, 20000.0});
      return {{"uniform", {seed, scale / 2, scale}}};
    }
    case 4: return {{"normal", {seed, sign * draw.one_of({30.0, 100.0, 1000.0, 10000.0}), 1}}};
    case 5: return draw_ties(draw);
    case 6: return draw_extremes(draw, format_of(type.dtype));
    case 7: return {{"ramp", {-sign, sign * draw.one_of({1.0, 0.125, 8 / numel, 200 / numel})}}};
    case 8:
      // With few terms that are not zero, even a long sum has a tight bound.
      return {{"normal", {seed, 0, 1}},
              {"sprinkle", {draw.seed(), std::max(0.5, 1 - draw.between(2, 40) / numel), 0}}};
    default: {
      const auto period = std::max<std::int64_t>(geometry.inner == 1 ? geometry.length : 1, 1);
      return {{"normal", {seed, 0, 1}}, {"shift", {draw.seed(), static_cast<double>(period), 300}}};
    }
  }
}

Steps draw_factors(Draw& draw, SliceGeometry geometry) {
  const double seed = draw.seed();
  const auto length = static_cast<double>(std::max<std::int64_t>(geometry.length, 1));
  switch (draw.weighted({4, 2, 3, 2, 1})) {
    case 0: return {{"normal", {seed, draw_sign(draw), std::min(0.3, 8 / length)}}};
    case 1: return {{"pick", {seed, 1, -1}}};
    case 2:
      return {{"pick", {seed, 2, 0.5, -3, 256, 1.0 / 256}},
              {"sprinkle", {draw.seed(), 1 - 4 / length, 1}}};
    case 3: return {{"uniform", {seed, 0.5, 2}}, {"sprinkle", {draw.seed(), 1 - 20 / length, 1}}};
    default: return {{"pick", {seed, 1, -1}}, {"sprinkle", {draw.seed(), 1 / length, 0}}};
  }
}

Steps draw_logits(Draw& draw) {
  const double seed = draw.seed();
  // The last three reach the subnormal results of f16, f32 and f64.
  return {{"uniform", {seed, draw.one_of({-1.0, -1.0, -8.0, -20.0, -110.0, -760.0}), 1}}};
}

Steps draw_integers(Draw& draw, DType dtype) {
  const double seed = draw.seed();
  if (dtype == DType::Bool) {
    const double common = draw.percent(50) ? 1 : 0;
    return {{"ints", {seed, 0, 1}},
            {"sprinkle", {draw.seed(), draw.one_of({0.0, 0.9, 1.0}), common}}};
  }
  const double limit = std::ldexp(1, 8 * static_cast<int>(size_of(dtype)) - 1);
  switch (draw.weighted({4, 3, 2, 2, 2, 1})) {
    case 0: return {{"bits", {seed}}};
    case 1: return {{"ints", {seed, -9, 9}}};
    case 2:
      return draw.percent(50) ? Steps{{"ints", {seed, -120, -1}}} : Steps{{"ints", {seed, 1, 120}}};
    case 3: return {{"pick", {seed, 1, -1, 1, 3}}};
    // Neighbours that a float of the same width cannot tell apart.
    case 4: return {{"ints", {seed, -9, 9}}, {"add", {draw_sign(draw) * limit / 2}}};
    default: return {{"pick", {seed, -limit, draw.percent(50) ? -limit : limit - 1}}};
  }
}

/// Often an end of the tensor or of a slice, where loops peel, or just past a power of two.
double draw_position(Draw& draw, std::int64_t numel, SliceGeometry geometry) {
  switch (draw.weighted({2, 3, 2, 2, 1, 5})) {
    case 0: return 0;
    case 1: return -1;
    case 2: return static_cast<double>(-draw.between(1, 20));
    case 3: return static_cast<double>((geometry.length - 1) * geometry.inner);
    case 4: return static_cast<double>((std::int64_t{1} << draw.between(0, 16)) * geometry.inner);
    default: return static_cast<double>(draw.between(0, numel - 1));
  }
}

/// Adds outliers: a special value or a spike, alone, scattered or in a run.
void add_outliers(Draw& draw, Steps& steps, const TensorType& type, Role role,
                  SliceGeometry geometry) {
  const double special = role == Role::Logits && draw.percent(50)
                             ? -kInfinity
                             : draw.one_of({kNan, kNan, kInfinity, -kInfinity});
  const double outlier = is_float(type.dtype) && draw.percent(60)
                             ? special
                             : draw.one_of({0.0, 1.0, 90.0, -90.0, 30000.0, -30000.0});
  const auto slice = static_cast<double>(geometry.length * geometry.inner);
  const int shape = draw.weighted({6, 1, role == Role::Logits ? 4 : 1});
  if (shape == 0) {
    steps.push_back({"put", {draw_position(draw, product(type.sizes), geometry), outlier}});
  } else if (shape == 1) {
    steps.push_back({"sprinkle", {draw.seed(), draw.one_of({0.02, 0.3, 0.9}), outlier}});
  } else {
    const auto cut =
        static_cast<double>(geometry.inner * (draw.percent(30) ? geometry.length - 1
                                                               : draw.between(0, geometry.length)));
    steps.push_back(draw.percent(65) ? PatternStep{"mask", {slice, 0, cut, outlier}}
                                     : PatternStep{"mask", {slice, slice - cut, slice, outlier}});
  }
}

}  // namespace

SliceGeometry geometry_along(const Dims& sizes, int dim) {
  SliceGeometry geometry;
  if (dim < sizes.size()) geometry.length = sizes[dim];
  for (int d = dim + 1; d < sizes.size(); ++d) geometry.inner *= sizes[d];
  return geometry;
}

Values draw_whole_numbers(Draw& draw) {
  switch (draw.weighted({5, 2, 2})) {
    case 0: return {.steps = {{"ints", {draw.seed(), -5, 5}}}};
    case 1: return {.steps = {{"ints", {draw.seed(), 1, 3}}}};
    default: return {.steps = {{"const", {1}}}};
  }
}

Values draw_values(Draw& draw, const TensorType& type, Role role, SliceGeometry geometry) {
  if (product(type.sizes) == 0) return {};
  if (role == Role::Scales && draw.percent(60)) {
    return draw.percent(50) ? draw_whole_numbers(draw)
                            : Values{.steps = {{"normal", {draw.seed(), 0, 1}}}};
  }
  Values values;
  if (!is_float(type.dtype)) {
    values.steps = draw_integers(draw, type.dtype);
  } else if (role == Role::Factors && draw.percent(80)) {
    values.steps = draw_factors(draw, geometry);
  } else if (role == Role::Logits && draw.percent(25)) {
    values.steps = draw_logits(draw);
  } else {
    values.steps = draw_terms(draw, type, geometry);
  }
  for (bool more = draw.percent(30); more; more = draw.percent(20)) {
    add_outliers(draw, values.steps, type, role, geometry);
  }
  return values;
}

Values draw_indices(Draw& draw) {
  const double seed = draw.seed();
  switch (draw.weighted({50, 10, 12, 16, 12})) {
    case 0: return {.steps = {{"index", {seed}}}};
    case 1: return {.steps = {{"zipf", {seed, 1.15}}}};
    case 2: return {.steps = {{"first", {seed, draw.one_of({1.0, 1.0, 2.0, 5.0})}}}};
    case 3: return {.steps = {{"last", {seed, draw.one_of({1.0, 1.0, 2.0, 5.0})}}}};
    default: return {.steps = {{"walk", {draw.one_of({1.0, 1.0, -1.0, 3.0})}}}};
  }
}

Values draw_huge_indices(Draw& draw) { return {.steps = {{"last", {draw.seed(), kRowsInUse}}}}; }

Values draw_huge_table_values(Draw& draw, DType dtype, std::int64_t width, std::int64_t after) {
  Values values = draw_huge_values(draw, dtype);
  values.steps.back() = {"tail",
                         {kRowsInUse * static_cast<double>(width) + static_cast<double>(after)}};
  return values;
}

Values draw_huge_values(Draw& draw, DType dtype) {
  return {.steps = {is_float(dtype) ? PatternStep{"normal", {draw.seed(), 0, 1}}
                                    : PatternStep{"bits", {draw.seed()}},
                    {"tile", {1000003}}}};
}

}  // namespace assay
