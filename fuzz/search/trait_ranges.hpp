#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "fuzz/run/outcome.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {

/// A trait of a known-failure list that stands for one of a fault's needs.
struct NeededTrait {
  enum class Kind : std::uint8_t { Flag, Option, Size };

  std::string name;  ///< Empty if the need has no trait.
  Kind kind = Kind::Flag;
  std::int64_t usual = 0;  ///< An option's value without the need.
};

/// The op's own traits that follow from a valid case's sizes: `length`, or a declared op's dims.
Traits extent_traits_of(const Case& test_case);

/// The least and the greatest value of each trait over some failing cases.
class TraitRanges {
 public:
  void add(const Case& test_case, const Outcome& outcome);
  void add(const TraitRanges& other);

  /// A condition on `trait` that all the cases meet, if there is one that says anything.
  std::optional<std::string> condition_on(const NeededTrait& trait) const;

 private:
  bool is_empty_ = true;
  Traits least_, greatest_;
};

}  // namespace assay::fuzz
