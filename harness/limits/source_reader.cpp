#include "harness/limits/source_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "system/usage_error.hpp"

namespace assay {
namespace {

constexpr std::size_t kLongestSource = 4096;

bool is_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }

}  // namespace

SourceReader::SourceReader(std::string title, std::string_view text)
    : title_(std::move(title)), text_(text) {
  if (text.size() > kLongestSource) {
    throw UsageError(
        fmt::format("{} is longer than the limit of {} bytes", title_, kLongestSource));
  }
  std::ranges::replace_if(text_, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  advance(0);
}

void SourceReader::fail_at(std::size_t column, std::string_view problem) const {
  // A character takes one column, however many bytes it has.
  const auto characters = std::ranges::count_if(
      text_.substr(0, column), [](unsigned char c) { return (c & 0xC0U) != 0x80U; });
  throw UsageError(
      fmt::format("{}: {}\n  {}\n  {:>{}}", title_, problem, text_, "^", characters + 1));
}

void SourceReader::advance(std::size_t count) {
  position_ = std::min(text_.find_first_not_of(' ', position_ + count), text_.size());
}

std::string SourceReader::text_since(std::size_t column) const {
  return text_.substr(column, text_.find_last_not_of(' ', position_ - 1) + 1 - column);
}

bool SourceReader::next_is(std::string_view token) const {
  return text_.compare(position_, token.size(), token) == 0 &&
         !(is_in_name(token.back()) && is_in_name(text_[position_ + token.size()]));
}

bool SourceReader::accept(std::string_view token) {
  if (!next_is(token)) return false;
  advance(token.size());
  return true;
}

void SourceReader::expect(std::string_view token, std::string_view advice) {
  if (!accept(token)) fail(fmt::format("expected '{}'{}", token, advice));
}

std::string SourceReader::name() {
  std::size_t length = 0;
  while (!is_digit(text_[position_]) && is_in_name(text_[position_ + length])) ++length;
  std::string taken = text_.substr(position_, length);
  advance(length);
  return taken;
}

std::optional<double> SourceReader::number() {
  if (!is_digit(text_[position_]) && !(next_is(".") && is_digit(text_[position_ + 1]))) {
    return std::nullopt;
  }
  double value = 0;
  const char* const start = &text_[position_];
  const auto [end, error] = std::from_chars(start, text_.data() + text_.size(), value);
  if (error != std::errc()) fail("the number is out of range");
  if (is_in_name(*end)) {
    fail_at(position_ + (end - start),
            *end == '_' ? "write the number without '_'" : "write '*' between a number and a name");
  }
  advance(end - start);
  return value;
}

std::optional<std::string> SourceReader::quoted_text() {
  if (!next_is("\"") && !next_is("'")) return std::nullopt;
  const std::size_t end = text_.find(text_[position_], position_ + 1);
  if (end == std::string::npos) fail("this quote is not closed");
  std::string taken = text_.substr(position_ + 1, end - position_ - 1);
  advance(taken.size() + 2);
  return taken;
}

}  // namespace assay
