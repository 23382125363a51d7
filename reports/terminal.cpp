#include "reports/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "reports/content/failures.hpp"
#include "reports/document.hpp"
#include "reports/text/printable.hpp"

namespace assay::reports {
namespace {

constexpr std::string_view kBold = "1";

std::string_view style_of(Tone tone) {
  switch (tone) {
    case Tone::Plain: return "";
    case Tone::Muted: return "2";
    case Tone::Good: return "32";
    case Tone::Warning: return "33";
    case Tone::Bad: return "1;31";
  }
  return "";
}

std::size_t printed_width(std::string_view text) { return width_of(printable(text)); }

class TerminalWriter {
 public:
  explicit TerminalWriter(Colour colour, std::optional<std::size_t> columns = std::nullopt)
      : colour_(colour), columns_(columns) {}

  std::string take() { return std::move(out_); }

  void write(const Section& section) {
    if (section.blocks.empty()) return;
    line(styled(section.title, kBold));
    for (const Block& block : section.blocks) {
      std::visit([this](const auto& content) { write(content); }, block);
    }
    blank_line();
  }

  void write(const Verdict& verdict) {
    for (const std::string& warning : verdict.warnings) {
      line(styled({"Warning: " + warning, Tone::Warning}));
    }
    std::string word(name_of(verdict.outcome));
    for (char& letter : word) letter = static_cast<char>(std::toupper(letter));
    line(styled({word, tone_of(verdict.outcome)}) + ": " + printable(verdict.summary));
  }

  void write(const FailureCard& card) {
    blank_line();
    line(styled({card.title, Tone::Bad}));
    // The `|` prefix keeps a kernel's output from being mistaken for assay's, or for a command to a
    // CI runner.
    for (const std::string& text : printable_lines(card.message)) line("  | " + text);
    Facts facts = card.facts;
    if (!card.replay.empty()) facts.push_back({"replay", code(card.replay)});
    write(facts);
    if (card.map) {
      blank_line();
      for (const std::string& text : lines_of(*card.map)) line("  " + printable(text));
    }
    if (card.snippet.empty()) return;
    // Not indented, so that Python accepts it as pasted.
    blank_line();
    for (const std::string& text : printable_lines(card.snippet)) line(styled({text, Tone::Muted}));
  }

 private:
  void write(const Text& paragraph) { line("  " + styled(paragraph)); }
  void write(const FoldedTable&) {}
  void write(const Chart&) {}

  void write(const Facts& facts) {
    std::size_t width = 0;
    for (const Fact& fact : facts) width = std::max(width, printed_width(fact.label));
    for (const Fact& fact : facts) {
      line("  " + padded({fact.label, Tone::Muted}, width, false) + "  " + styled(fact.value));
    }
  }

  void write(const Table& table) {
    std::vector<std::vector<Text>> rows(1);
    for (const Column& column : table.columns) rows.front().push_back({column.title, Tone::Muted});
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    std::vector<std::size_t> widths(table.columns.size());
    for (const std::vector<Text>& row : rows) {
      for (std::size_t i = 0; i < widths.size(); ++i) {
        widths[i] = std::max(widths[i], printed_width(row.at(i).text));
      }
    }

    narrow_first_column(widths);

    blank_line();
    if (!table.title.empty()) line("  " + styled(table.title, kBold));
    for (std::vector<Text>& row : rows) {
      if (printed_width(row[0].text) > widths[0]) line("  " + styled(std::exchange(row[0], {})));
      std::string text;
      for (std::size_t i = 0; i < widths.size(); ++i) {
        text += "  " + padded(row[i], widths[i], table.columns[i].is_numeric);
      }
      line(text.erase(text.find_last_not_of(' ') + 1));
    }
  }

  void narrow_first_column(std::vector<std::size_t>& widths) const {
    const std::size_t total = std::reduce(widths.begin(), widths.end(), 2 * widths.size());
    if (columns_ && total > *columns_) widths[0] -= std::min(widths[0], total - *columns_);
  }

  std::string styled(std::string_view text, std::string_view style) const {
    if (colour_ == Colour::Off || style.empty() || text.empty()) return printable(text);
    return "\x1b[" + std::string(style) + "m" + printable(text) + "\x1b[0m";
  }

  std::string styled(const Text& text) const { return styled(text.text, style_of(text.tone)); }

  std::string padded(const Text& text, std::size_t width, bool to_the_right) const {
    const std::string padding(width - printed_width(text.text), ' ');
    return to_the_right ? padding + styled(text) : styled(text) + padding;
  }

  void line(const std::string& text) { out_ += text + '\n'; }

  void blank_line() {
    if (!out_.empty() && !out_.ends_with("\n\n")) out_ += '\n';
  }

  Colour colour_;
  std::optional<std::size_t> columns_;
  std::string out_;
};

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Colour colour_for(std::FILE* stream) {
  const bool wanted =
      environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return wanted && isatty(fileno(stream)) != 0 ? Colour::On : Colour::Off;
}

std::optional<std::size_t> columns_of(std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

std::string to_terminal(const Report& report, Colour colour, std::optional<std::size_t> columns) {
  Document document = document_of(report);
  TerminalWriter writer(colour, columns);
  if (report.grade) {
    // Many wrong answers are usual, and must not push the table off the screen.
    for (Block& block : document.failures.blocks) {
      std::get<FailureCard>(block).snippet.clear();
      std::get<FailureCard>(block).map.reset();
    }
    writer.write(std::exchange(document.failures, {}));
  }
  for (const Section& section : document.results) writer.write(section);
  writer.write(document.failures);
  writer.write(document.verdict);
  return writer.take();
}

std::string to_terminal(const FailureCard& card, Colour colour) {
  TerminalWriter writer(colour);
  writer.write(card);
  return writer.take();
}

std::string to_terminal(const Failure& failure, Colour colour) {
  Failure shown = failure;
  shown.test.clear();
  FailureCard card = card_of(shown);
  if (!failure.test.empty()) card.facts.push_back({"test", {"add --out DIR to get one as a file"}});
  return to_terminal(card, colour);
}

}  // namespace assay::reports
