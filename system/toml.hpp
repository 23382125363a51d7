#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "system/usage_error.hpp"

// What assay's TOML files have in common. A target that includes this must link toml++.
namespace assay {

/// Throws toml::parse_error or UsageError.
inline toml::table parse_toml(std::string_view text) {
  // The parser recurses once for each part of a dotted name, and so can overflow the stack.
  constexpr int kMostParts = 1000;
  int parts = 0;
  for (const char c : text) {
    parts = c == '.' ? parts + 1 : c == '\n' || c == ',' || c == '=' ? 0 : parts;
    if (parts > kMostParts) throw UsageError("a name has more than the limit of 1000 dotted parts");
  }
  return toml::parse(text);
}

/// Throws UsageError unless the key `version` is absent or has this value.
inline void check_format_version(const toml::table& table, std::int64_t version) {
  if (!table.contains("version")) return;
  const std::string example = "version = " + std::to_string(version);
  if (!table["version"].is_number())
    throw UsageError("'version' must be a number without quotes, as in " + example);
  if (table["version"].value<std::int64_t>() != version)
    throw UsageError("this assay reads only " + example + ". If the file is newer, upgrade assay.");
}

}  // namespace assay
