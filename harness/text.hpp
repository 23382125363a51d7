#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// `text` as one word of a POSIX shell command.
std::string shell_quote(std::string_view text);

/// "unknown WHAT 'NAME'.", then the nearest of `choices` if one is near, or else all of them.
std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& choices);

/// The contents of a text file, without a byte-order mark. Throws UsageError if it cannot be read,
/// is not text or is larger than 64 MiB.
std::string read_text_file(const std::string& path);

}  // namespace assay
