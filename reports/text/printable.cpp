#include "reports/text/printable.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace assay::reports {
namespace {

struct CodePoint {
  char32_t value;
  std::size_t bytes;
};

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::optional<CodePoint> decode_first(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return CodePoint{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;

  char32_t value = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!is_continuation(byte)) return std::nullopt;
    value = value << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 3> kSmallest{0x80, 0x800, 0x10000};
  const bool overlong = value < kSmallest.at(bytes - 2);
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (overlong || surrogate || value > 0x10FFFF) return std::nullopt;
  return CodePoint{value, bytes};
}

bool must_be_spelt_out(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7F && c <= 0x9F);
  const bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  const bool banned_in_xml = c == 0xFFFE || c == 0xFFFF;
  return control || breaks_or_reorders || banned_in_xml;
}

std::string spell_out(char32_t c) {
  const auto number = static_cast<unsigned>(c);
  if (c == '\n') return "\\n";
  if (c == '\t') return "    ";
  return c < 0x80 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<CodePoint> next = decode_first(text);
    if (!next) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else if (must_be_spelt_out(next->value)) {
      result += spell_out(next->value);
    } else {
      result += text.substr(0, next->bytes);
    }
    text.remove_prefix(next ? next->bytes : 1);
  }
  return result;
}

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(printable(line));
  }
  return lines;
}

std::string printable_block(std::string_view text) {
  std::string block;
  for (const std::string& line : printable_lines(text)) block += line + '\n';
  if (!block.empty()) block.pop_back();
  return block;
}

std::size_t width_of(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

}  // namespace assay::reports
