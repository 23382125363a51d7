#include "system/suggestions.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace assay {
namespace {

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

}  // namespace assay
