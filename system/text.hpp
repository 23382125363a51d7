#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

/// FNV-1a: unlike std::hash, the same in every build.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  return hash;
}

/// `text` as one word of a POSIX shell command.
std::string shell_quote(std::string_view text);

/// `text` as a Python string literal.
std::string python_string(std::string_view text);

}  // namespace assay
