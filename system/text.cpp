#include "system/text.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cctype>

namespace assay {

std::string shell_quote(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=,%+@").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string python_string(std::string_view text) { return fmt::format("{:?}", text); }

}  // namespace assay
