#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// What a wrong value does when an input is NaN, infinite, huge or tiny.
enum class SpecialValues : std::uint8_t { Fail, Warn, Skip, AsTheOpSays };

inline constexpr std::array<std::string_view, 3> kSpecialValuesNames{"fail", "warn", "skip"};

constexpr std::string_view name_of(SpecialValues rule) {
  return kSpecialValuesNames.at(static_cast<std::size_t>(rule));
}

/// The flags that change what passes. docs/verdicts.md explains each.
struct Allowances {
  bool strict = false;            ///< Caps the summation term.
  bool ftz = false;               ///< Subnormals may be read or written as zero.
  bool signed_zero = false;       ///< A zero may have either sign everywhere.
  bool tf32 = false;              ///< The f32 operands of a matrix product may be cut to 10 bits.
  bool fast_math = false;         ///< exp, log, tanh, sin and cos may be a GPU's approximations.
  bool rounded_operands = false;  ///< Computed operands of a product may be rounded to the dtype.
  bool logsumexp = false;         ///< A softmax may form max + log(sum) first.
  double rtol = 0;
  double atol = 0;
  SpecialValues special_values = SpecialValues::AsTheOpSays;

  /// What `--rtol` and `--atol` add to the bound of an element with this true value.
  double tolerance_at(double value) const {
    return atol + (std::isfinite(value) ? rtol * std::abs(value) : 0);
  }
};

struct NamedAllowance {
  std::string_view name;
  bool Allowances::* flag;
};

/// The values of `--allow`.
inline constexpr std::array kNamedAllowances{
    NamedAllowance{"ftz", &Allowances::ftz},
    NamedAllowance{"signed-zero", &Allowances::signed_zero},
    NamedAllowance{"tf32", &Allowances::tf32},
    NamedAllowance{"fast-math", &Allowances::fast_math},
    NamedAllowance{"rounded-operands", &Allowances::rounded_operands},
    NamedAllowance{"logsumexp", &Allowances::logsumexp}};

/// What `--allow` was given.
inline std::vector<std::string> allowed_names(const Allowances& allowances) {
  std::vector<std::string> names;
  for (const NamedAllowance& each : kNamedAllowances) {
    if (allowances.*each.flag) names.emplace_back(each.name);
  }
  return names;
}

}  // namespace assay
