#include "reports/markdown.hpp"

#include <algorithm>
#include <cctype>

#include "reports/content/failures.hpp"
#include "reports/document.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"

namespace assay::reports {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Whether the character at `i` could start markup or a link.
bool is_markup(std::string_view text, std::size_t i) {
  const std::string_view rest = text.substr(i);
  const bool inside_word =
      i > 0 && is_alphanumeric(text[i - 1]) && rest.size() > 1 && is_alphanumeric(rest[1]);
  switch (text[i]) {
    case '_': return !inside_word;
    case ':': return rest.starts_with("://");
    case '.': return text.substr(0, i).ends_with("www");
    default: return std::string_view("\\`*[]~$#").find(text[i]) != std::string_view::npos;
  }
}

/// Text for the inside of a line. What begins the line is always ours.
std::string escaped(std::string_view raw) {
  const std::string text = printable(raw);
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    switch (text[i]) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '|': result += "&#124;"; break;
      default: result.append(is_markup(text, i) ? "\\" : "").push_back(text[i]);
    }
  }
  return result;
}

std::string inline_text(const Text& text) {
  if (text.text.empty()) return "";
  // A code span in a table cannot hold these two in a way that all renderers agree on.
  if (text.is_code && text.text.find_first_of("`|") == std::string::npos) {
    return "`" + printable(text.text) + "`";
  }
  return text.tone == Tone::Bad ? "**" + escaped(text.text) + "**" : escaped(text.text);
}

std::string fenced(std::string_view language, std::string_view raw) {
  if (raw.empty()) return "";
  const std::string text = printable_block(raw);
  std::size_t run = 0;
  std::size_t longest_run = 2;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
  }
  const std::string fence(longest_run + 1, '`');
  return fence + std::string(language) + "\n" + text + "\n" + fence + "\n\n";
}

std::string folded(std::string_view title, const std::string& body) {
  if (body.empty()) return "";
  return "<details><summary>" + escaped(title) + "</summary>\n\n" + body + "</details>\n\n";
}

std::string grid(const Table& table) {
  std::string titles = "|";
  std::string rule = "|";
  for (const Column& column : table.columns) {
    titles += " " + escaped(column.title) + " |";
    rule += column.is_numeric ? "--:|" : "---|";
  }
  std::string result = titles + "\n" + rule + "\n";
  for (const std::vector<Text>& row : table.rows) {
    for (const Text& cell : row) result += "| " + inline_text(cell) + " ";
    result += "|\n";
  }
  return result + "\n";
}

std::string render(const Text& paragraph) { return inline_text(paragraph) + "\n\n"; }

std::string render(const Facts& facts) {
  std::string list;
  for (const Fact& fact : facts) {
    list += "- " + escaped(fact.label) + ": " + inline_text(fact.value) + "\n";
  }
  return list + "\n";
}

std::string render(const Table& table) {
  return (table.title.empty() ? "" : "### " + escaped(table.title) + "\n\n") + grid(table);
}

std::string render(const FoldedTable& block) {
  return folded(block.table.title, grid(block.table));
}

std::string render(const FailureCard& card) {
  return "### " + escaped(card.title) + "\n\n" + fenced("text", card.message) + render(card.facts) +
         (card.map ? fenced("text", joined(lines_of(*card.map), "\n")) : "") +
         fenced("sh", card.replay) + folded("In PyTorch", fenced("python", card.snippet));
}

std::string render(const Chart&) { return ""; }

void append(std::string& page, const Section& section) {
  // GitHub drops a whole job summary that passes 1 MiB. This leaves room for the headings.
  constexpr std::size_t kRoom = 1'000'000;
  if (section.blocks.empty()) return;
  page += "## " + escaped(section.title) + "\n\n";
  std::int64_t left_out = 0;
  for (const Block& block : section.blocks) {
    const std::string text = std::visit([](const auto& content) { return render(content); }, block);
    if (page.size() + text.size() <= kRoom) {
      page += text;
    } else if (!text.empty()) {
      ++left_out;
    }
  }
  if (left_out > 0)
    page += "Left out for size, and in report.html: " + counted(left_out, "item") + ".\n\n";
}

std::string_view badge_of(Tone tone) {
  if (tone == Tone::Good) return "✅";
  return tone == Tone::Bad ? "❌" : "⚠️";
}

}  // namespace

std::string to_markdown(const Report& report) {
  const Document document = document_of(report);
  const Verdict& verdict = document.verdict;
  std::string page = "# ";
  page.append(badge_of(tone_of(verdict.outcome)))
      .append(" assay: ")
      .append(name_of(verdict.outcome));
  page += "\n\n" + render(Text{verdict.summary + "."});
  for (const std::string& warning : verdict.warnings) page += "> ⚠️ " + render(Text{warning});

  append(page, document.failures);
  for (const Section& section : document.results) append(page, section);
  append(page, document.run);
  page.pop_back();
  return page;
}

}  // namespace assay::reports
