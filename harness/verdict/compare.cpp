#include "harness/verdict/compare.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "harness/bounds/error_model.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/traverse.hpp"
#include "harness/memory/poison.hpp"
#include "harness/verdict/element_map.hpp"

namespace assay {
namespace {

/// From best to worst.
enum class Mark {
  Right,
  Sampled,
  Unproven,
  RepeatedIndex,
  WrongValue,
  WrongSpecial,
  FromOutside,
  Unwritten
};

struct Score {
  Mark mark = Mark::Right;
  /// The error beyond the final rounding, as a share of the bound. Without a bound, the error.
  double share = 0;
  double bound =
      0;  ///< For a finite float: its bound before the final rounding, and its true size.
  double size = 0;
};

/// How an output dtype rounds.
class Rounding {
 public:
  explicit Rounding(DType dtype)
      : unit_roundoff_(format_of(dtype).unit_roundoff()),
        smallest_normal_(format_of(dtype).smallest_normal()),
        largest_(format_of(dtype).largest()) {}

  double half_ulp(double magnitude) const {
    constexpr std::uint64_t kExponentBits = 0x7FF0000000000000;
    const double clamped = std::clamp(magnitude, smallest_normal_, largest_);
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(clamped) & kExponentBits) *
           unit_roundoff_;
  }
  bool can_overflow(double value, double error) const {
    return value - largest_ + error >= half_ulp(largest_);
  }
  bool is_subnormal(double magnitude) const { return magnitude < smallest_normal_; }

 private:
  double unit_roundoff_;
  double smallest_normal_;
  double largest_;
};

Bound bound_at(const ExpectedOutput& expected, std::int64_t position) {
  return expected.bounds.empty() ? Bound::exact() : expected.bounds[position];
}

Score score_real(double got, double want, const Bound& bound, const Rounding& rounding,
                 const Allowances& allowances) {
  if (!std::isfinite(want) || std::isnan(got)) {
    const bool same = got == want || (std::isnan(got) && std::isnan(want));
    return {same ? Mark::Right : Mark::WrongSpecial};
  }
  if (std::isinf(got)) {
    const bool reachable = rounding.can_overflow(got > 0 ? want : -want, bound.error);
    return {reachable ? Mark::Right : Mark::WrongSpecial};
  }
  if (got == want) {
    const bool sign_counts = bound.zero_has_sign && !allowances.signed_zero && !allowances.ftz;
    return {sign_counts && std::signbit(got) != std::signbit(want) ? Mark::WrongValue
                                                                   : Mark::Right};
  }
  if (allowances.ftz && got == 0 && rounding.is_subnormal(std::abs(want) - bound.error)) return {};
  const double excess = std::abs(got - want) - rounding.half_ulp(std::abs(want) + bound.error);
  if (excess <= 0) return {};
  const double error = bound.error + allowances.tolerance_at(want);
  return {excess <= error ? Mark::Right : Mark::WrongValue, error > 0 ? excess / error : excess};
}

double round_to(DType dtype, double value) {
  if (!is_float(dtype)) return value;
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  store_real(dtype, element.data(), value);
  return load_real(dtype, element.data());
}

Score score_enclosed(double got, const Enclosure& enclosure, std::int64_t position, DType dtype,
                     const Rounding& rounding, const Allowances& allowances) {
  const double want = enclosure.value[position], tolerance = allowances.tolerance_at(want);
  const double low = enclosure.low[position] - tolerance,
               high = enclosure.high[position] + tolerance;
  const Proof proof = enclosure.proof[position];
  const Mark pass = proof == Proof::Proved    ? Mark::Right
                    : proof == Proof::Sampled ? Mark::Sampled
                                              : Mark::Unproven;
  if (std::isinf(low) && low == -high) return {Mark::Unproven};
  if (std::isnan(low) || std::isnan(got)) {
    // f8e4m3 has no infinity. Some casts overflow to NaN, and others to its largest number.
    const bool overflows = dtype == DType::F8E4M3 && rounding.can_overflow(std::max(-low, high), 0);
    return {std::isnan(got) && (std::isnan(low) || overflows) ? pass : Mark::WrongSpecial};
  }
  const bool is_inside = (low <= got && got <= high) ||
                         (round_to(dtype, low) <= got && got <= round_to(dtype, high)) ||
                         (allowances.ftz && got == 0 && is_float(dtype) && !is_float8(dtype) &&
                          rounding.is_subnormal(std::max(low, -high)));
  if (!std::isfinite(got) || !std::isfinite(want)) return {is_inside ? pass : Mark::WrongSpecial};
  const double radius = got < want ? want - low : high - want;
  const double excess =
      std::abs(got - want) - (is_float(dtype) ? rounding.half_ulp(std::abs(got)) : 0);
  const double share = radius > 0 ? excess / radius : excess;
  return is_inside ? Score{pass, is_float(dtype) ? std::clamp(share, 0.0, 1.0) : 0,
                           std::isfinite(radius) ? radius : 0, std::abs(want)}
                   : Score{Mark::WrongValue, share};
}

/// Scores indices where several answers are right, as after a tie in top-k.
class IndexChoices {
 public:
  Score score(const Enclosure& enclosure, std::int64_t position, std::int64_t got) {
    const std::int64_t group = enclosure.distinct_group(position);
    if (!enclosure.admits_index(position, got)) return {Mark::WrongValue};
    if (group >= 0 && !taken_.emplace(group, got).second) return {Mark::RepeatedIndex};
    return {enclosure.proof[position] == Proof::Unproven ? Mark::Unproven : Mark::Right};
  }

 private:
  std::set<std::pair<std::int64_t, std::int64_t>> taken_;
};

/// What a reader should know about the worst element, besides that it is wrong.
std::string remarks_on(const ExpectedOutput& expected, std::int64_t position, double got) {
  std::string text;
  if (expected.enclosure && expected.enclosure->proof[position] == Proof::Sampled) {
    text += ", by a statistical bound";
  }
  if (!expected.in_case_dtype || !is_float(expected.type.dtype)) return text;
  const double want = real_at(expected.values.view, position);
  const double own = real_at(expected.in_case_dtype->view, position);
  const bool is_wrong_too =
      !(round_to(expected.type.dtype, expected.enclosure->low[position]) <= own &&
        own <= round_to(expected.type.dtype, expected.enclosure->high[position]));
  if (std::isfinite(want) && is_wrong_too && !(std::abs(own - want) < std::abs(got - want) / 2)) {
    text += ". The reference itself, run in the case's dtype, errs as much";
  }
  return text;
}

/// The smallest box around the wrong elements, and the worst of them.
class WrongElements {
 public:
  explicit WrongElements(const Dims& sizes) : sizes_(sizes) {}

  void add(const Dims& coordinates, std::int64_t position, const void* address, Score score) {
    if (count_++ == 0) {
      low_ = high_ = coordinates;
      map_.emplace(sizes_);
    }
    map_->add(position);
    for (int d = 0; d < coordinates.size(); ++d) {
      low_[d] = std::min(low_[d], coordinates[d]);
      high_[d] = std::max(high_[d], coordinates[d]);
    }
    if (std::pair(score.mark, score.share) > std::pair(worst_.mark, worst_.share)) {
      worst_ = score;
      worst_coordinates_ = coordinates;
      worst_position_ = position;
      worst_address_ = address;
    }
  }

  bool empty() const { return count_ == 0; }
  std::int64_t worst_position() const { return worst_position_; }

  Finding finding(const ExpectedOutput& expected, const std::string& label) const {
    std::vector<std::string> ranges;
    for (int d = 0; d < low_.size(); ++d) {
      const bool whole = low_[d] == 0 && high_[d] + 1 == expected.type.sizes[d];
      ranges.push_back(low_[d] == high_[d] ? std::to_string(low_[d])
                       : whole             ? ":"
                                           : fmt::format("{}:{}", low_[d], high_[d] + 1));
    }
    Finding finding{
        .worst = WorstElement{label + to_string(worst_coordinates_),
                              format_expected(expected, worst_position_),
                              format_result(expected.type.dtype, worst_address_),
                              format_bound(expected, worst_position_)},
        .where = fmt::format("{} of {} elements, in {}[{}]", count_, product(expected.type.sizes),
                             label, fmt::join(ranges, ","))};
    if (product(sizes_) > 1) finding.map = map_->finish(label + to_string(sizes_));
    std::tie(finding.kind, finding.message) = explain(worst_.mark, label);
    finding.message +=
        remarks_on(expected, worst_position_, load_real(expected.type.dtype, worst_address_));
    return finding;
  }

 private:
  static std::pair<FailureKind, std::string> explain(Mark mark, const std::string& label) {
    switch (mark) {
      case Mark::Unwritten:
        return {FailureKind::Memory,
                label + " is left unwritten, or depends on what it held before"};
      case Mark::FromOutside:
        return {FailureKind::Memory, label + " holds a value from outside an input's elements"};
      case Mark::RepeatedIndex: return {FailureKind::Value, label + " has the same index twice"};
      case Mark::WrongSpecial:
        return {FailureKind::Nan, label + " has a NaN or an infinity in the wrong place"};
      default: return {FailureKind::Value, label + " has a wrong value"};
    }
  }

  const Dims& sizes_;
  std::optional<ElementMapBuilder> map_;
  std::int64_t count_ = 0;
  Dims low_, high_, worst_coordinates_;
  Score worst_;
  std::int64_t worst_position_ = 0;
  const void* worst_address_ = nullptr;
};

/// An element of dtype `stored`, with more digits than the `output` dtype holds.
std::string format_for(DType output, DType stored, const void* address) {
  if (!is_float(output) || output == DType::F64) return format_element(stored, address);
  const double value = load_real(stored, address);
  if (std::isnan(value)) return "nan";
  return fmt::format("{:.{}g}", value, output == DType::F32 ? 10 : 6);
}

}  // namespace

void compare(const Comparison& comparison, const TensorView& got,
             const std::function<std::string()>& label, Verdict& verdict) {
  const DType dtype = got.dtype;
  const Rounding rounding(dtype);
  const bool has_payloads = is_float(dtype) && !is_float8(dtype);
  const std::uint64_t unwritten = kOutputPoison.bits(dtype);
  IndexChoices choices;
  const auto score_against = [&](const ExpectedOutput& expected, std::int64_t position,
                                 const void* element) -> Score {
    if (const std::optional<Enclosure>& enclosure = expected.enclosure) {
      if (enclosure->admits_index && !is_float(dtype)) {
        return choices.score(*enclosure, position, load_integer(dtype, element));
      }
      if (expected.nan_is_undefined && std::isnan(enclosure->value[position]))
        return {Mark::Unproven};
      return score_enclosed(load_real(dtype, element), *enclosure, position, dtype, rounding,
                            comparison.allowances);
    }
    if (bound_at(expected, position).is_unproven()) return {Mark::Unproven};
    const OutputView& values = expected.values.view;
    if (is_float(dtype)) {
      const double want = load_real(values.dtype, values.address(position));
      const Bound bound = bound_at(expected, position);
      const Score score =
          score_real(load_real(dtype, element), want, bound, rounding, comparison.allowances);
      return std::isfinite(want) ? Score{score.mark, score.share, bound.error, std::abs(want)}
                                 : score;
    }
    const bool same =
        load_integer(dtype, element) == load_integer(values.dtype, values.address(position));
    return {same ? Mark::Right : Mark::WrongValue};
  };

  WrongElements wrong(got.sizes);
  Cursor<const void> cursor(got);
  for (std::int64_t position = 0, count = got.numel(); position < count;
       ++position, cursor.advance()) {
    if (!comparison.own_kernel && bound_at(comparison.expected, position).own_kernels_only)
      continue;
    const void* const element = cursor.address();
    Score score = score_against(comparison.expected, position, element);
    if (score.mark > Mark::Unproven && comparison.alternative != nullptr) {
      const Score other = score_against(*comparison.alternative, position, element);
      if (other.mark <= Mark::Unproven) score = other;
    }
    // An integer or 8-bit result may happen to equal the poison, but no wider float does.
    const std::uint64_t bits = load_bits(size_of(dtype), element);
    const bool is_wrong = score.mark > Mark::Unproven;
    if (bits == unwritten && ((is_wrong && comparison.trusts_poison) || has_payloads))
      score = {Mark::Unwritten};
    if (bits == kNanPoison.bits(dtype) && is_wrong && has_payloads) score = {Mark::FromOutside};

    ++verdict.elements;
    if (score.mark == Mark::Right) {
      verdict.worst_error_share = std::max(verdict.worst_error_share, score.share);
      verdict.total_bound += score.bound;
      verdict.total_size += score.size;
    } else if (score.mark == Mark::Sampled) {
      ++verdict.sampled_elements;
    } else if (score.mark == Mark::Unproven) {
      ++verdict.unproven_elements;
    } else {
      wrong.add(cursor.coordinates(), position, element, score);
    }
  }
  if (wrong.empty()) return;
  verdict.finding = wrong.finding(comparison.expected, label());
  verdict.worst_position = wrong.worst_position();
}

std::optional<RightValues> right_values(const ExpectedOutput& expected, std::int64_t position,
                                        const Allowances& allowances) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const DType dtype = expected.type.dtype;
  const Rounding rounding(dtype);
  RightValues right{};
  if (const std::optional<Enclosure>& enclosure = expected.enclosure) {
    const double tolerance = allowances.tolerance_at(enclosure->value[position]);
    const double low = enclosure->low[position] - tolerance,
                 high = enclosure->high[position] + tolerance;
    const bool may_be_nan =
        dtype == DType::F8E4M3 && rounding.can_overflow(std::max(-low, high), 0);
    if ((std::isinf(low) && low == -high) || may_be_nan ||
        (expected.nan_is_undefined && std::isnan(enclosure->value[position]))) {
      return std::nullopt;
    }
    right = {std::min(low, round_to(dtype, low)), std::max(high, round_to(dtype, high))};
  } else {
    const Bound bound = bound_at(expected, position);
    if (bound.is_unproven() || bound.own_kernels_only) return std::nullopt;
    const double want = real_at(expected.values.view, position);
    if (!is_float(dtype) || !std::isfinite(want)) return RightValues{want, want};
    if (want == 0 && bound.error == 0 && bound.zero_has_sign && allowances.atol == 0)
      return RightValues{want, want, !allowances.signed_zero && !allowances.ftz};
    const double radius = bound.error + allowances.tolerance_at(want) +
                          rounding.half_ulp(std::abs(want) + bound.error);
    right = {rounding.can_overflow(-want, bound.error) ? -kInfinity : want - radius,
             rounding.can_overflow(want, bound.error) ? kInfinity : want + radius};
  }
  if (allowances.ftz && is_float(dtype) && rounding.is_subnormal(std::max(right.low, -right.high)))
    right = {std::min(right.low, 0.0), std::max(right.high, 0.0)};
  return right;
}

std::string format_expected(const ExpectedOutput& expected, std::int64_t position) {
  const OutputView& values = expected.values.view;
  return format_for(expected.type.dtype, values.dtype, values.address(position));
}

std::string format_result(DType dtype, const void* address) {
  return format_for(dtype, dtype, address);
}

std::string format_bound(const ExpectedOutput& expected, std::int64_t position) {
  if (const std::optional<Enclosure>& enclosure = expected.enclosure) {
    if (enclosure->admits_index) return "any tie";
    const double value = enclosure->value[position];
    const DType dtype = expected.type.dtype;
    const double low = enclosure->low[position], high = enclosure->high[position];
    const bool has_one_answer = round_to(dtype, low) == round_to(dtype, high);
    if (std::isnan(low) ||
        (has_one_answer && (round_to(dtype, low) == value || std::isinf(round_to(dtype, low)))))
      return "exact";
    double radius = std::max(value - low, high - value);
    if (!std::isfinite(radius)) return "none";
    if (is_float(dtype)) radius += Rounding(dtype).half_ulp(std::abs(value) + radius);
    return fmt::format("{:.3g}{}", radius,
                       enclosure->proof[position] == Proof::Sampled ? " (statistical)" : "");
  }
  const Bound bound = bound_at(expected, position);
  if (bound.is_unproven()) return "none";
  const DType dtype = expected.type.dtype;
  const double value = real_at(expected.values.view, position);
  if (!is_float(dtype) || !std::isfinite(value)) return "exact";
  const OwnedTensor rounded = allocate_tensor({dtype, {}});
  set_real(rounded.view, 0, value);
  if (bound.error == 0 && real_at(rounded.view, 0) == value) return "exact";
  return fmt::format("{:.3g}",
                     bound.error + Rounding(dtype).half_ulp(std::abs(value) + bound.error));
}

}  // namespace assay
