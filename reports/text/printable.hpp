#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay::reports {

/// `text` as one line of valid UTF-8 that no terminal, browser or XML parser acts on. Stray bytes,
/// control characters and marks that reorder text are spelt out, as in `\x1b` and `\u202e`.
std::string printable(std::string_view text);

/// The lines of `text`, each made printable.
std::vector<std::string> printable_lines(std::string_view text);

/// Like printable(), but keeps line breaks.
std::string printable_block(std::string_view text);

/// The number of code points in valid UTF-8.
std::size_t width_of(std::string_view text);

}  // namespace assay::reports
