// Casts, factories, ops that only move elements, and reads of a value into Python.

#include <fmt/format.h>

#include "ops/intervals/dispatcher.hpp"
#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

Array cast_to_integer(const Array& array, const ElementType& from, const ElementType& to) {
  if (to.is_bool()) return array.map(is_true);
  bool fits = !from.is_float();
  array.for_each([&](Interval x) { fits = fits && x.low >= to.lowest && x.high <= to.largest; });
  if (fits) return array;
  return array.map([&](Interval x) {
    x = rising(x, [](double end) { return std::trunc(end); });
    if (x.low >= to.lowest && x.high <= to.largest && x.magnitude() < kExactIntegers) return x;
    // Integers wrap. What a float out of range gives depends on the device.
    return from.is_float() || !x.is_point() ? unknown(x.value) : point(to.wrap(x.low));
  });
}

Results cast(const Call& call, const Argument& source) {
  Array array = call.pass(source);
  const ElementType& to = call.type();
  const ElementType& from = source.is_tensor() ? *source.tensor.type : element_type("float64");
  if (&from != &to && !to.is_float()) {
    array = cast_to_integer(array, from, to);
  } else if (&from != &to && to.bytes == 4 && from.bytes >= 4) {
    array = call.rounded(array, to);
  }
  return {array.broadcast_to(call.sizes())};
}

Rule cast_rule(const char* source) {
  return {Rule::Kind::Exact, [source](const Call& call) { return cast(call, call[source]); }};
}

Rule constant_rule(Interval element) {
  return {Rule::Kind::Exact, [element](const Call& call) -> Results {
            return {Array::filled(call.sizes(), element)};
          }};
}

Results arange(const Call& call) {
  const double start = call["start"].number;
  const double step = call.has("step") ? call["step"].number : 1;
  const bool is_whole = start == std::trunc(start) && step == std::trunc(step);
  const Array result = Array::empty(call.sizes());
  double i = 0;
  for (Interval& x : result.elements()) {
    const double size = std::abs(start) + std::abs(i * step);
    x = point(start + i++ * step);
    if (!is_whole || size > call.arithmetic.exact_sums()) x = pad(x, 3 * call.arithmetic.u * size);
  }
  return {result};
}

Results linspace(const Call& call) {
  if (call["start"].is_tensor() || call["end"].is_tensor() || !call.type().is_float()) {
    throw NotCovered();
  }
  const double start = call["start"].number;
  const double end = call["end"].number;
  const Array result = Array::empty(call.sizes());
  const double step = (end - start) / std::max<double>(result.count() - 1, 1);
  const double error = 4 * call.arithmetic.u * (std::abs(start) + std::abs(end));
  double i = 0;
  for (Interval& x : result.elements()) x = pad(point(start + i++ * step), error);
  return {result};
}

Results eye(const Call& call) {
  const Array result = Array::filled(call.sizes(), point(0));
  const Shape& sizes = call.sizes();
  for (std::int64_t i = 0; i < std::min(sizes[0], sizes[1]); ++i) {
    result.at_offset(i * sizes[1] + i) = point(1);
  }
  return {result};
}

Results concatenate(const Call& call) {
  const Array result = Array::empty(call.sizes());
  const int dim = result.layout.wrap(call.integer("dim"));
  Layout part = result.layout;
  for (const Argument& item : call["tensors"].items) {
    const Array source = call.pass(item);
    if (source.count() == 0) continue;
    part.sizes = source.sizes();
    for_each_offset<2>({&part, &source.layout},
                       [&](const auto& at) { result.at_offset(at[0]) = source.at_offset(at[1]); });
    part.offset += part.sizes[dim] * part.strides[dim];
  }
  return {result};
}

/// Runs the op on the numbers of the elements, to learn where each goes. 0 stands for a zero.
Results rearrange(const Call& call) {
  std::vector<Interval> sources{point(0)};
  const std::vector<Numbers> moved = dispatch(call.instruction, [&](const Argument& argument) {
    return numbers_of(call.pass(argument), [&](const Interval& x) {
      sources.push_back(x);
      return static_cast<double>(sources.size() - 1);
    });
  });
  const Array result = Array::empty(moved.at(0).sizes);
  std::ranges::transform(moved[0].values, result.elements().begin(),
                         [&](double number) { return sources[static_cast<std::size_t>(number)]; });
  return {result};
}

/// The bytes of a whole storage, as another dtype.
Results bitcast(const Call& call) {
  const Array source = call.stored(call["self"]);
  const ElementType& from = *call["self"].tensor.type;
  const std::vector<double> values = reinterpret(values_of(source).values, from, call.type());
  const Array result = Array::empty(call.sizes());
  const int bytes = call.type().bytes;
  for (std::int64_t i = 0; i < result.count(); ++i) {
    bool is_exact = call.type().is_float() || std::abs(values[i]) < kExactIntegers;
    for (std::int64_t j = i * bytes / from.bytes; j * from.bytes < (i + 1) * bytes; ++j) {
      const Interval& x = source.at_offset(j);
      is_exact =
          is_exact && (from.is_float() ? from.round(x.low) == from.round(x.high) : x.is_point());
    }
    result.at_offset(i) = is_exact ? point(values[i]) : unknown(values[i]);
  }
  return {result};
}

/// The reference read `self` into Python, and went on with the numbers in `seen`.
Results check_read(const Call& call) {
  const Array self = call.read("self");
  const Array seen = call.stored(call["seen"]);
  for_each_offset<2>({&self.layout, &seen.layout}, [&](const auto& at) {
    const Interval& x = self.at_offset(at[0]);
    const double read = seen.at_offset(at[1]).value;
    if (x.is_nan() ? std::isnan(read) : x.is_point() && x.low == read) return;
    call.leave_open(fmt::format("{} gave {:.9g}, but a right kernel may get {:.9g} to {:.9g}",
                                call["by"].text, read, x.low, x.high));
  });
  return {};
}

}  // namespace

void add_movement_rules(RuleTable& rules) {
  using enum Rule::Kind;
  rules["_to_copy"] = rules["clone"] = rules["lift_fresh_copy"] = cast_rule("self");
  rules["copy"] = cast_rule("src");
  rules["fill"] = cast_rule("value");
  rules["scalar_tensor"] = cast_rule("s");
  rules["full"] = rules["full_like"] = rules["new_full"] = cast_rule("fill_value");
  for (const char* op : {"zero", "zeros", "zeros_like", "new_zeros", "_efficientzerotensor"}) {
    rules[op] = constant_rule(point(0));
  }
  for (const char* op : {"ones", "ones_like", "new_ones"}) rules[op] = constant_rule(point(1));
  for (const char* op : {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty",
                         "new_empty_strided"}) {
    rules[op] = constant_rule(unknown(kNaN));
  }
  rules["arange"] = {Exact, arange};
  rules["linspace"] = {Exact, linspace};
  rules["eye"] = {Exact, eye};
  rules["cat"] = {Exact, concatenate};
  for (const char* op : {"_upsample_nearest_exact1d",
                         "_upsample_nearest_exact2d",
                         "_upsample_nearest_exact3d",
                         "block_diag",
                         "channel_shuffle",
                         "diag_embed",
                         "diagonal_backward",
                         "diagonal_copy",
                         "diagonal_scatter",
                         "flip",
                         "im2col",
                         "permute_copy",
                         "pixel_shuffle",
                         "pixel_unshuffle",
                         "reflection_pad1d",
                         "reflection_pad2d",
                         "reflection_pad3d",
                         "repeat",
                         "replication_pad1d",
                         "replication_pad2d",
                         "replication_pad3d",
                         "roll",
                         "rot90",
                         "select_backward",
                         "select_scatter",
                         "slice_backward",
                         "slice_scatter",
                         "stack",
                         "tril",
                         "triu",
                         "upsample_nearest1d",
                         "upsample_nearest2d",
                         "upsample_nearest3d",
                         "view_copy"}) {
    rules[op] = {Exact, rearrange};
  }
  rules["bitcast"] = {Exact, bitcast};
  rules["read"] = {Exact, check_read};
}

}  // namespace assay::intervals
