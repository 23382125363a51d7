#pragma once

namespace assay {

/// The flags that change what passes. docs/verdicts.md explains each.
struct Allowances {
  bool strict = false;       ///< Caps the summation term.
  bool ftz = false;          ///< Subnormals may be read or written as zero.
  bool signed_zero = false;  ///< A zero may have either sign everywhere.
};

}  // namespace assay
