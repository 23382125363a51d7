// Ops that give indices: argmax, top-k, sort, cummax and max pooling.

#include <numeric>

#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

/// PyTorch takes NaN to be larger than any number.
bool is_above(double a, double b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

/// Whether the element `x` may be the one whose value lies in `chosen`.
bool may_be(const Interval& x, const Interval& chosen) {
  if (x.is_unknown() || chosen.is_unknown()) return true;
  return !is_above(x.low, chosen.high) && !is_above(chosen.low, x.high);
}

/// The values and indices that an op picks from rows. Both arrays have the same layout.
struct Picks {
  Array values;
  Array indices;

  /// Picks the extreme among some elements of a row. `for_each_index` visits their indices.
  template <class ForEachIndex>
  void pick(std::int64_t at, std::span<const Interval> row, bool largest,
            const ForEachIndex& for_each_index) const {
    Interval best = point(largest ? -kInfinity : kInfinity);
    for_each_index([&](std::int64_t i) { best = (largest ? maximum : minimum)(best, row[i]); });
    Interval index{-1, kInfinity, -kInfinity};
    for_each_index([&](std::int64_t i) {
      const double x = row[i].value;
      if (index.value < 0 && (x == best.value || std::isnan(x))) index.value = i;
      if (!may_be(row[i], best)) return;
      index.low = std::min<double>(index.low, i);
      index.high = std::max<double>(index.high, i);
    });
    values.at_offset(at) = best;
    indices.at_offset(at) = best.is_unknown() ? unknown(index.value) : index;
  }

  /// Each row gave `per_row` picks. `is_candidate` says which indices a pick had to choose from.
  Results finish(const Rows& rows, std::int64_t per_row, bool distinct,
                 const std::function<bool(std::int64_t, std::int64_t)>& is_candidate = {}) const {
    // A copy, because the indices' own buffer would keep itself alive.
    const Array ranges = Array{indices.buffer, {{indices.count()}, {1}}}.copy();
    indices.buffer->choices = std::make_shared<Choices>(
        [=, chosen = values](std::int64_t at, std::int64_t index) {
          return index >= 0 && index < rows.length() && ranges.at_offset(at).contains(index) &&
                 (!is_candidate || is_candidate(at % per_row, index)) &&
                 may_be(rows[at / per_row][index], chosen.at_offset(at));
        },
        [=](std::int64_t at) { return distinct ? at / per_row : -1; });
    return {values, indices};
  }
};

Results extreme_with_index(const Call& call, bool largest) {
  const Rows rows(call.read("self"), call.reduced_dims());
  const Picks picks{Array::empty(call.sizes()), Array::empty(call.sizes())};
  for (std::int64_t r = 0; r < rows.count(); ++r) {
    picks.pick(r, rows[r], largest, [&](const auto& visit) {
      for (std::int64_t i = 0; i < rows.length(); ++i) visit(i);
    });
  }
  return picks.finish(rows, 1, false);
}

Results cumulative_extreme(const Call& call, bool largest) {
  const std::int64_t dim = call.integer("dim");
  const Rows rows(call.read("self"), {dim});
  const Picks picks{empty_rows(call.sizes(), dim), empty_rows(call.sizes(), dim)};
  std::int64_t at = 0;
  for (std::int64_t r = 0; r < rows.count(); ++r) {
    const auto row = rows[r];
    Interval best = point(largest ? -kInfinity : kInfinity);
    Interval index = point(0);
    std::int64_t first = 0;
    for (std::int64_t i = 0; i < rows.length(); ++i, ++at) {
      best = (largest ? maximum : minimum)(best, row[i]);
      if (row[i].value == best.value || std::isnan(row[i].value)) index.value = i;
      if (may_be(row[i], best)) index.high = i;
      while (first < i && !may_be(row[first], best)) ++first;
      index.low = first;
      picks.values.at_offset(at) = best;
      picks.indices.at_offset(at) = best.is_unknown() ? unknown(index.value) : index;
    }
  }
  return picks.finish(rows, rows.length(), false);
}

struct Ranking {
  std::int64_t first;  ///< The first rank that is wanted.
  std::int64_t count;
  bool descending;
  bool is_sorted = true;
  bool is_stable = false;
};

/// The element of rank k lies between the k-th of the low ends and the k-th of the high ends.
void rank_row(std::span<const Interval> row, const Ranking& ranking, const Picks& picks,
              std::int64_t at) {
  const auto n = std::ssize(row);
  const auto order_by = [&](double Interval::* member) {
    Shape order(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
      if (!ranking.descending) std::swap(a, b);
      return is_above(row[a].*member, row[b].*member);
    });
    return order;
  };
  const bool is_exact =
      std::ranges::all_of(row, [](const Interval& x) { return x.is_point() || x.is_nan(); });
  const bool is_unknown = std::ranges::any_of(row, &Interval::is_unknown);
  const Shape order = order_by(&Interval::value);
  const Shape lows = is_exact ? order : order_by(&Interval::low);
  const Shape highs = is_exact ? order : order_by(&Interval::high);
  const auto ranked = [&](std::int64_t k) {
    return Interval{row[order[k]].value, row[lows[k]].low, row[highs[k]].high};
  };
  for (std::int64_t k = ranking.first; k < ranking.first + ranking.count; ++k, ++at) {
    Interval value = ranked(k);
    if (!ranking.is_sorted) value = hull(hull(value, ranked(0)), ranked(ranking.count - 1));
    // If the neighbouring ranks cannot have this value, only one element can.
    const bool is_alone = ranking.is_sorted && (k == 0 || !may_be(ranked(k - 1), value)) &&
                          (k == n - 1 || !may_be(ranked(k + 1), value));
    Interval index = point(order[k]);
    if (!is_alone && !(ranking.is_stable && is_exact)) index = {index.value, 0, n - 1.0};
    picks.values.at_offset(at) = is_unknown ? unknown(value.value) : value;
    picks.indices.at_offset(at) = is_unknown ? unknown(index.value) : index;
  }
}

Results rank(const Call& call, const Ranking& ranking) {
  const std::int64_t dim = call.has("dim") ? call.integer("dim") : -1;
  const Rows rows(call.read("self"), {dim});
  const auto make = [&] {
    return ranking.count == 1 ? Array::empty(call.sizes()) : empty_rows(call.sizes(), dim);
  };
  const Picks picks{make(), make()};
  for (std::int64_t r = 0; r < rows.count(); ++r)
    rank_row(rows[r], ranking, picks, r * ranking.count);
  return picks.finish(rows, ranking.count, true);
}

std::int64_t row_length(const Call& call) {
  const Layout& self = call["self"].tensor.layout;
  return self.rank() == 0 ? 1 : self.sizes[self.wrap(call.integer("dim"))];
}

/// For each output of a plane, the indices of the inputs in its window.
std::vector<Shape> pooling_windows(const Call& call, int dims) {
  const Shape& input = call["self"].tensor.layout.sizes;
  std::vector<Shape> windows{{0}};
  for (int d = 0; d < dims; ++d) {
    const auto option = [&](std::string_view name, std::int64_t otherwise) {
      const Shape values = call.integers(name);
      return values.empty() ? otherwise : values[values.size() == 1 ? 0 : d];
    };
    const std::int64_t in = input.end()[d - dims];
    const std::int64_t out = call.sizes().end()[d - dims];
    const std::int64_t kernel = option("kernel_size", 0);
    const std::int64_t step = option("dilation", 1);
    std::vector<Shape> grown;
    for (const Shape& outer : windows) {
      for (std::int64_t o = 0; o < out; ++o) {
        const bool is_adaptive = kernel == 0;
        const std::int64_t start =
            is_adaptive ? o * in / out : o * option("stride", kernel) - option("padding", 0);
        const std::int64_t end =
            is_adaptive ? ((o + 1) * in + out - 1) / out : start + kernel * step;
        Shape& window = grown.emplace_back();
        for (const std::int64_t base : outer) {
          for (std::int64_t i = start; i < std::min(end, in); i += step) {
            if (i >= 0) window.push_back(base * in + i);
          }
        }
      }
    }
    windows = std::move(grown);
  }
  return windows;
}

Results max_pool(const Call& call, int dims) {
  Shape plane(dims);
  std::iota(plane.begin(), plane.end(), -dims);
  const Rows rows(call.read("self"), plane);
  const auto windows = std::make_shared<const std::vector<Shape>>(pooling_windows(call, dims));
  const Picks picks{Array::empty(call.sizes()), Array::empty(call.sizes())};
  std::int64_t at = 0;
  for (std::int64_t r = 0; r < rows.count(); ++r) {
    for (const Shape& window : *windows) {
      picks.pick(at++, rows[r], true,
                 [&](const auto& visit) { std::ranges::for_each(window, visit); });
    }
  }
  return picks.finish(rows, std::ssize(*windows), false, [windows](std::int64_t w, std::int64_t i) {
    return std::ranges::binary_search((*windows)[w], i);
  });
}

}  // namespace

void add_selection_rules(RuleTable& rules) {
  const auto add = [&](const std::string& op, std::function<Results(const Call&)> apply) {
    rules[op] = {Rule::Kind::Exact, std::move(apply)};
  };
  for (const bool largest : {true, false}) {
    const std::string name = largest ? "max" : "min";
    add(name, [=](const Call& call) { return extreme_with_index(call, largest); });
    add("arg" + name, [=](const Call& c) { return Results{extreme_with_index(c, largest)[1]}; });
    add("cum" + name, [=](const Call& call) { return cumulative_extreme(call, largest); });
  }
  add("topk", [](const Call& call) {
    return rank(call, {.first = 0,
                       .count = call.integer("k"),
                       .descending = call.integer("largest") != 0,
                       .is_sorted = call.integer("sorted") != 0});
  });
  add("sort", [](const Call& call) {
    return rank(call, {.first = 0,
                       .count = row_length(call),
                       .descending = call.integer("descending") != 0,
                       .is_stable = call.integer("stable") != 0});
  });
  add("kthvalue", [](const Call& call) {
    return rank(call, {.first = call.integer("k") - 1, .count = 1, .descending = false});
  });
  for (const int dims : {2, 3}) {
    const std::string name = "max_pool" + std::to_string(dims) + "d";
    add(name + "_with_indices", [=](const Call& call) { return max_pool(call, dims); });
    add("adaptive_" + name, [=](const Call& call) { return max_pool(call, dims); });
  }
}

}  // namespace assay::intervals
