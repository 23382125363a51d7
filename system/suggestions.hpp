#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// The entry of `choices` that `name` is most likely a typo of, if any is close.
std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& choices);

/// "unknown WHAT 'NAME'.", then `meant`, or else the nearest of `choices`, or else all of them.
std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& choices,
                                 std::optional<std::string> meant = std::nullopt);

}  // namespace assay
