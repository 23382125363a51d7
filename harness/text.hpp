#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// FNV-1a: unlike std::hash, the same in every build.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  return hash;
}

/// `text` as one word of a POSIX shell command.
std::string shell_quote(std::string_view text);

/// The one of `choices` that `name` is most likely a slip for, if any is near.
std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& choices);

/// "unknown WHAT 'NAME'.", then `meant`, or else the nearest of `choices`, or else all of them.
std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& choices,
                                 std::optional<std::string> meant = std::nullopt);

/// The contents of a text file, without a byte-order mark. Throws UsageError if it cannot be read,
/// is not text or is larger than 64 MiB.
std::string read_text_file(const std::string& path);

}  // namespace assay
