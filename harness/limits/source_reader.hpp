#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// Reads the tokens of a signature or a `where`, and skips the spaces between them. Every error is
/// a UsageError that shows the text with a caret.
class SourceReader {
 public:
  /// `title` starts each error, as in "the signature of rms_norm".
  SourceReader(std::string title, std::string_view text);

  [[noreturn]] void fail_at(std::size_t column, std::string_view problem) const;
  [[noreturn]] void fail(std::string_view problem) const { fail_at(position_, problem); }

  /// Where the next token starts.
  std::size_t column() const { return position_; }
  void go_back_to(std::size_t column) { position_ = column; }
  bool at_end() const { return position_ == text_.size(); }
  /// The text from `column` to the last token that was taken.
  std::string text_since(std::size_t column) const;

  /// A token that ends in a letter or digit matches only a whole word.
  bool next_is(std::string_view token) const;
  bool accept(std::string_view token);
  void expect(std::string_view token, std::string_view advice = "");

  /// Empty if no name comes next.
  std::string name();
  std::optional<double> number();
  std::optional<std::string> quoted_text();

 private:
  void advance(std::size_t count);

  std::string title_;
  std::string text_;
  std::size_t position_ = 0;
};

}  // namespace assay
