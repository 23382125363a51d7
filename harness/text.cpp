#include "harness/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "harness/usage_error.hpp"

namespace assay {
namespace {

constexpr std::size_t kMaxTextBytes = 64 << 20;
constexpr std::size_t kMaxNameLength = 80;

/// Letters to add, drop, change or swap with a neighbour, whatever their case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) ==
           std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector<std::size_t> row(b.size() + 1), above = row, two_above = row;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 0; i < a.size(); ++i) {
    two_above = std::exchange(above, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({above[j] + (same(i, j) ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j)) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string shell_quote(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=,%+@").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& choices) {
  name = name.substr(0, kMaxNameLength);
  const auto distance = [&](const std::string& choice) { return edit_distance(name, choice); };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  if (nearest == choices.end() || distance(*nearest) > std::max<std::size_t>(name.size() / 3, 1)) {
    return std::nullopt;
  }
  return *nearest;
}

std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& choices,
                                 std::optional<std::string> meant) {
  name = name.substr(0, kMaxNameLength);
  if (!meant) meant = nearest_name(name, choices);
  if (meant) return fmt::format("unknown {} '{}'. Did you mean '{}'?", what, name, *meant);
  return fmt::format("unknown {} '{}'. Choose from: {}.", what, name, fmt::join(choices, ", "));
}

std::string read_text_file(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (text.size() > kMaxTextBytes) {
      throw UsageError(fmt::format("{} is larger than the limit of 64 MiB", path));
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw UsageError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  if (text.find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{} is not UTF-8 text. If it is UTF-16, save it as UTF-8.", path));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // Lines that end in a lone CR would otherwise all vanish into a first comment.
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  return text;
}

}  // namespace assay
