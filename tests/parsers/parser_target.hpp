#pragma once

#include <string_view>

namespace assay {

/// Gives `input` to the parser that its first letter names: c for a case string, s for a signature
/// with its `where` on a second line, and w for `--where`. Only a UsageError may come of it, and
/// that is caught here.
void try_parser(std::string_view input);

}  // namespace assay
