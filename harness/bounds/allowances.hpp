#pragma once

#include <string>
#include <vector>

namespace assay {

/// The flags that change what passes. docs/verdicts.md explains each.
struct Allowances {
  bool strict = false;       ///< Caps the summation term.
  bool ftz = false;          ///< Subnormals may be read or written as zero.
  bool signed_zero = false;  ///< A zero may have either sign everywhere.
};

/// The names that were given to `--allow`.
inline std::vector<std::string> allowed_names(const Allowances& allowances) {
  std::vector<std::string> names;
  if (allowances.ftz) names.emplace_back("ftz");
  if (allowances.signed_zero) names.emplace_back("signed-zero");
  return names;
}

}  // namespace assay
