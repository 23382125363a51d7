#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace assay {

enum class FailureKind : std::uint8_t {
  Value,            ///< An element is outside its bound.
  Nan,              ///< A NaN or an infinity stands where none should, or is missing.
  Shape,            ///< An output has the wrong shape or dtype.
  Memory,           ///< An access outside an operand, an unwritten output or a runaway allocation.
  Crash,            ///< The process died for another reason.
  Hang,             ///< No result within the timeout.
  Error,            ///< An error on valid input.
  AcceptedInvalid,  ///< No error on invalid input.
};

inline constexpr std::array<std::string_view, 8> kFailureKindNames{
    "value", "nan", "shape", "memory", "crash", "hang", "error", "accepted-invalid"};

constexpr std::string_view name_of(FailureKind kind) {
  return kFailureKindNames.at(static_cast<std::size_t>(kind));
}

constexpr std::optional<FailureKind> parse_failure_kind(std::string_view name) {
  for (std::size_t i = 0; i < kFailureKindNames.size(); ++i) {
    if (kFailureKindNames[i] == name) return static_cast<FailureKind>(i);
  }
  return std::nullopt;
}

}  // namespace assay
