#include "harness/case/pattern_steps.hpp"

#include <algorithm>
#include <memory>

// Built with -ffp-contract=off, so that the arithmetic here rounds alike on every machine.
namespace assay {
namespace {

double unit_interval(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

std::int64_t below(std::uint64_t bits, std::int64_t limit) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::int64_t>(static_cast<Wide>(bits) * std::max<std::int64_t>(limit, 0) >>
                                   64);
}

/// The sum of four uniforms, scaled to variance 1: bell-shaped within 3.5 deviations, with no libm.
double bell(std::uint64_t bits) {
  const auto sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
  return (static_cast<double>(sum) - 131070) * (1.7320508075688772 / 65536);
}

/// Draws a rank from a power law, and maps it to a row with a prime multiplier to spread hot rows.
std::int64_t zipf_row(std::uint64_t bits, double alpha, std::int64_t rows) {
  if (rows <= 0) return 0;
  const double tail = std::pow(static_cast<double>(rows) + 1, 1 - alpha);
  const double rank = std::pow(1 - unit_interval(bits) * (1 - tail), 1 / (1 - alpha)) - 1;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(rank) * 2654435761U % rows);
}

/// Offsets that share `range.limit` indices among the bags in proportion to `weight(bag)`.
template <class Weight>
std::vector<std::int64_t> offsets_by_weight(const IndexRange& range, Weight weight) {
  const std::int64_t bags = range.count - (range.closed ? 1 : 0);
  double total = 0;
  for (std::int64_t bag = 0; bag < bags; ++bag) total += weight(bag);
  std::vector<std::int64_t> offsets(range.count, 0);
  double before = 0;
  for (std::int64_t bag = 1; bag < bags && total > 0; ++bag) {
    before += weight(bag - 1);
    const auto offset = static_cast<std::int64_t>(before * range.limit / total);
    offsets[bag] = before == total ? range.limit : std::min(offset, range.limit);
  }
  if (range.closed && bags > 0) offsets[bags] = range.limit;
  return offsets;
}

std::vector<std::int64_t> make_offsets(const PatternStep& step, const IndexRange& range) {
  if (step.name == "even") return offsets_by_weight(range, [](std::int64_t) { return 1.0; });
  const auto seed = static_cast<std::uint64_t>(step.arguments[0]);
  return offsets_by_weight(range, [&](std::int64_t bag) {
    if (unit_interval(random_bits(seed, 2 * bag)) < step.arguments[1]) return 0.0;
    double weight = 1;
    for (int i = 0; i < step.arguments[2]; ++i) {
      weight *= unit_interval(random_bits(seed, 2 * bag + 1));
    }
    return weight;
  });
}

/// A stage that sets each value to `rule(position, random bits, old value)`.
template <class Number, class Rule>
Stage<Number> each(std::uint64_t seed, Rule rule) {
  return [seed, rule = std::move(rule)](std::int64_t position, std::span<Number> chunk) mutable {
    for (Number& value : chunk) {
      const auto result = rule(position, random_bits(seed, position), value);
      if constexpr (std::is_integral_v<decltype(result)>) {
        value = static_cast<Number>(result);
      } else {
        value = to_number<Number>(result);
      }
      ++position;
    }
  };
}

/// A stage that sets each value to `rule(position in its range, random bits, rows)`.
template <class Number, class Rule>
Stage<Number> each_index(std::uint64_t seed, const std::vector<IndexRange>& ranges, Rule rule) {
  return each<Number>(seed, [&ranges, rule, range = std::size_t{0}, start = std::int64_t{0}](
                                std::int64_t position, std::uint64_t bits, Number) mutable {
    while (range < ranges.size() && position - start >= ranges[range].count) {
      start += std::max<std::int64_t>(ranges[range++].count, 0);
    }
    const bool has_rows = range < ranges.size() && ranges[range].limit > 0;
    return has_rows ? rule(position - start, bits, ranges[range].limit) : std::int64_t{0};
  });
}

template <class Number>
Stage<Number> make_index_stage(const PatternStep& step, std::uint64_t seed,
                               const std::vector<IndexRange>& ranges) {
  using std::int64_t, std::uint64_t;
  const std::vector<double>& a = step.arguments;
  if (step.name == "index") {
    return each_index<Number>(
        seed, ranges, [](int64_t, uint64_t bits, int64_t rows) { return below(bits, rows); });
  }
  if (step.name == "zipf") {
    return each_index<Number>(seed, ranges, [&a](int64_t, uint64_t bits, int64_t rows) {
      return zipf_row(bits, a[1], rows);
    });
  }
  if (step.name == "first" || step.name == "last") {
    const bool first = step.name == "first";
    return each_index<Number>(seed, ranges, [&a, first](int64_t, uint64_t bits, int64_t rows) {
      const int64_t row = below(bits, std::min<int64_t>(rows, a[1]));
      return first ? row : rows - 1 - row;
    });
  }
  if (step.name == "walk") {
    return each_index<Number>(seed, ranges, [&a](int64_t position, uint64_t, int64_t rows) {
      return static_cast<int64_t>(static_cast<uint64_t>(position) * wrap_position(a[0], rows) %
                                  rows);
    });
  }
  auto offsets = ranges.empty() ? std::vector<int64_t>() : make_offsets(step, ranges.front());
  return each<Number>(seed, [offsets = std::move(offsets)](int64_t position, uint64_t, Number) {
    return position < std::ssize(offsets) ? offsets[position] : 0;
  });
}

/// The steps that change some of the values and keep the rest.
template <class Number>
Stage<Number> make_edit_stage(const PatternStep& step, std::uint64_t seed, std::int64_t numel) {
  using std::int64_t, std::uint64_t;
  const std::vector<double>& a = step.arguments;
  if (step.name == "shift") {
    return each<Number>(seed, [&a, seed](int64_t position, uint64_t, Number old) {
      const uint64_t bits = random_bits(seed, position / static_cast<int64_t>(a[1]));
      return static_cast<double>(old) + (2 * unit_interval(bits) - 1) * a[2];
    });
  }
  const auto value = to_number<Number>(a.back());
  if (step.name == "add") {
    return each<Number>(seed, [value](int64_t, uint64_t, Number old) {
      // Integers wrap, and keep the low bits that a double would lose.
      using Sum = std::conditional_t<std::is_integral_v<Number>, uint64_t, double>;
      return static_cast<Number>(static_cast<Sum>(old) + static_cast<Sum>(value));
    });
  }
  if (step.name == "sprinkle") {
    return each<Number>(seed, [&a, value](int64_t, uint64_t bits, Number old) {
      return unit_interval(bits) < a[1] ? value : old;
    });
  }
  if (step.name == "mask") {
    return each<Number>(seed, [&a, value](int64_t position, uint64_t, Number old) {
      const auto phase = static_cast<double>(position % static_cast<int64_t>(a[0]));
      return phase >= a[1] && phase < a[2] ? value : old;
    });
  }
  return [value, position = wrap_position(a[0], numel)](int64_t first, std::span<Number> chunk) {
    if (position >= first && position - first < std::ssize(chunk)) chunk[position - first] = value;
  };
}

}  // namespace

template <class Number>
Stage<Number> make_stage(const PatternStep& step, const std::vector<IndexRange>& ranges,
                         std::int64_t numel) {
  using std::int64_t, std::uint64_t;
  const std::vector<double>& a = step.arguments;
  const uint64_t seed = has_seed(step) ? static_cast<uint64_t>(a[0]) : 0;
  if (needs_index_ranges(step)) return make_index_stage<Number>(step, seed, ranges);

  const auto from_bits = [seed](auto rule) {
    return each<Number>(seed, [rule](int64_t, uint64_t bits, Number) { return rule(bits); });
  };
  const auto between = [&a](uint64_t bits) {
    const auto low = static_cast<int64_t>(a[1]);
    return low + below(bits, static_cast<int64_t>(a[2]) - low + 1);
  };
  if (step.name == "const") return from_bits([&a](uint64_t) { return a[0]; });
  if (step.name == "normal")
    return from_bits([&a](uint64_t bits) { return a[1] + a[2] * bell(bits); });
  if (step.name == "ints") return from_bits(between);
  if (step.name == "bits")
    return from_bits([](uint64_t bits) { return static_cast<int64_t>(bits); });
  if (step.name == "uniform") {
    return from_bits([&a](uint64_t bits) {
      return a[1] * (1 - unit_interval(bits)) + a[2] * unit_interval(bits);
    });
  }
  if (step.name == "spread") {
    return from_bits([between](uint64_t bits) {
      const double significand = 1 + unit_interval(random_bits(bits, 0));
      return std::ldexp((bits & 1U) != 0 ? -significand : significand,
                        static_cast<int>(between(bits)));
    });
  }
  if (step.name == "pick") {
    return from_bits([&a](uint64_t bits) { return a[1 + below(bits, std::ssize(a) - 1)]; });
  }
  if (step.name == "ramp") {
    return each<Number>(seed, [&a](int64_t position, uint64_t, Number) {
      return a[0] + a[1] * static_cast<double>(position);
    });
  }
  return make_edit_stage<Number>(step, seed, numel);
}

template Stage<double> make_stage(const PatternStep&, const std::vector<IndexRange>&, std::int64_t);
template Stage<std::int64_t> make_stage(const PatternStep&, const std::vector<IndexRange>&,
                                        std::int64_t);

}  // namespace assay
