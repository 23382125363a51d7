#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <system_error>

namespace assay {

/// The contents of a text file, without a byte-order mark. Throws UsageError if it cannot be read,
/// is not text or is larger than 64 MiB.
std::string read_text_file(const std::string& path);

/// Writes beside `path` and renames, so that neither a kill nor another writer leaves half a file.
/// After an error, `path` is as it was.
[[nodiscard]] std::error_code replace_file(const std::string& path,
                                           const std::function<void(std::ostream&)>& write);

}  // namespace assay
