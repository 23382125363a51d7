#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "system/usage_error.hpp"

namespace assay {

/// Reads the words, numbers and lists of a case string. Every error is a UsageError that says
/// where.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  [[noreturn]] void fail(std::string_view problem) const {
    const std::string_view rest = text_.substr(position_, 24);
    throw UsageError(
        rest.empty() ? fmt::format("{} at the end of the case", problem)
                     : fmt::format("{} at column {}, before '{}'", problem, position_ + 1, rest));
  }

  bool at_end() const { return position_ == text_.size(); }
  bool next_is(char c) const { return !at_end() && text_[position_] == c; }

  std::string_view rest() const { return text_.substr(position_); }
  void skip(std::size_t count) { position_ += count; }

  /// Returns whether any spaces were skipped.
  bool skip_spaces() {
    return !take_while([](unsigned char c) { return std::isspace(c); }).empty();
  }

  bool accept(char c) {
    if (!next_is(c)) return false;
    ++position_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail(fmt::format("expected '{}'", c));
  }

  template <class Predicate>
  std::string_view take_while(Predicate predicate) {
    const std::size_t start = position_;
    while (!at_end() && predicate(static_cast<unsigned char>(text_[position_]))) ++position_;
    return text_.substr(start, position_ - start);
  }

  std::string_view word() {
    const auto taken = take_while([](unsigned char c) { return std::isalnum(c) || c == '_'; });
    if (taken.empty()) fail("expected a name");
    return taken;
  }

  template <class Number>
  Number number() {
    Number value{};
    const char* const start = text_.data() + position_;
    const auto [end, error] = std::from_chars(start, text_.data() + text_.size(), value);
    if (error == std::errc::result_out_of_range) fail("the number is out of range");
    if (error != std::errc()) {
      fail(std::is_integral_v<Number> ? "expected a whole number" : "expected a number");
    }
    position_ += end - start;
    return value;
  }

  /// Numbers between `open` and `close` with commas between them. `x*n` stands for n copies of x.
  template <class Number>
  std::vector<Number> list(char open = '[', char close = ']') {
    constexpr std::int64_t kMaxEntries = 1 << 24;
    std::vector<Number> entries;
    expect(open);
    skip_spaces();
    if (accept(close)) return entries;
    do {
      skip_spaces();
      const auto value = number<Number>();
      const auto copies = accept('*') ? number<std::int64_t>() : 1;
      if (copies < 1 || copies > kMaxEntries - std::ssize(entries)) {
        fail("a repeat count must be positive, and a list at most 2^24 long,");
      }
      entries.insert(entries.end(), copies, value);
      skip_spaces();
    } while (accept(','));
    if (!accept(close)) fail(fmt::format("expected ',' or '{}'", close));
    return entries;
  }

 private:
  std::string_view text_;
  std::size_t position_ = 0;
};

}  // namespace assay
