#include <sstream>

#include "reports/content/failures.hpp"
#include "reports/document.hpp"
#include "reports/html.hpp"
#include "reports/html/charts.hpp"
#include "reports/html/element.hpp"
#include "style.hpp"

namespace assay::reports {
namespace {

using html::class_of;
using html::Element;

// The policy is a second guard: even markup that got in could run and fetch nothing.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

void add_text(Element parent, const char* tag, const Text& text, const std::string& classes = "") {
  const std::string tone = class_of(text.tone);
  Element element = parent.add(tag, tone + (tone.empty() || classes.empty() ? "" : " ") + classes);
  (text.is_code ? element.add("code") : element).text(text.text);
}

void add_facts(Element parent, const Facts& facts) {
  Element list = parent.add("dl");
  for (const Fact& fact : facts) {
    list.add("dt").text(fact.label);
    add_text(list, "dd", fact.value);
  }
}

void add_grid(Element parent, const Table& table) {
  Element grid = parent.add("div", "scroll").add("table");
  const auto alignment = [&](std::size_t i) {
    return table.columns.at(i).is_numeric ? "number" : "";
  };
  Element head = grid.add("thead").add("tr");
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    head.add("th", alignment(i)).text(table.columns[i].title);
  }
  Element body = grid.add("tbody");
  for (const std::vector<Text>& row : table.rows) {
    Element line = body.add("tr", row.front().text.empty() ? "continued" : "");
    for (std::size_t i = 0; i < row.size(); ++i) add_text(line, "td", row[i], alignment(i));
  }
}

void add_element_map(Element parent, const ElementMap& map) {
  constexpr std::size_t kMarksPerTick = 8;
  Element figure = parent.add("div", "elements");
  Element caption = figure.add("p", "muted").text(caption_of(map) + ":");
  caption.add("span", "all").text("wrong");
  if (map.row_step > 1 || map.column_step > 1) caption.add("span", "some").text("partly wrong");
  caption.add("span").text("right");
  Element grid = figure.add("div").add("table");
  Element ruler = grid.add("tr");
  ruler.add("th");
  const std::size_t width = map.marks.empty() ? 0 : map.marks.front().size();
  for (std::size_t mark = 0; mark < width; mark += kMarksPerTick) {
    ruler.add("th")
        .set("colspan", std::to_string(std::min(kMarksPerTick, width - mark)))
        .add("span")
        .text(std::to_string(mark * map.column_step));
  }
  for (std::size_t row = 0; row < map.marks.size(); ++row) {
    Element line = grid.add("tr");
    line.add("th").text(std::to_string(row * map.row_step));
    for (const char mark : map.marks[row])
      line.add("td", mark == '#' ? "all" : mark == '+' ? "some" : "");
  }
}

/// Adds each kind of block to one section.
struct BlockWriter {
  Element section;
  html::ChartPainter& painter;

  void operator()(const Text& paragraph) { add_text(section, "p", paragraph); }
  void operator()(const Facts& facts) { add_facts(section.add("div", "panel"), facts); }

  void operator()(const Table& table) {
    if (table.is_charted) return (*this)(FoldedTable{table});
    if (!table.title.empty()) section.add("h3").text(table.title);
    add_grid(section, table);
  }

  void operator()(const FoldedTable& block) {
    add_grid(section.add_folded(block.table.title), block.table);
  }

  void operator()(const FailureCard& card) {
    Element article = section.add("article", "panel");
    article.add("h3", "bad").text(card.title);
    if (!card.message.empty()) article.add("p", "message").text(card.message);
    add_facts(article, card.facts);
    if (card.map) add_element_map(article, *card.map);
    if (!card.replay.empty()) article.add("pre", "replay").text(card.replay);
    if (!card.snippet.empty()) article.add_folded("In PyTorch").add("pre").text(card.snippet);
    if (!card.test.empty()) article.add_folded("Regression test").add("pre").text(card.test);
  }

  void operator()(const Chart& chart) {
    std::visit([this](const auto& content) { painter.draw(section, content); }, chart);
  }
};

void add_header(Element body, const Document& document, const std::vector<Section>& sections) {
  const Verdict& verdict = document.verdict;
  Element header = body.add("header");
  Element masthead = header.add("div", "masthead");
  masthead.add("b").text("assay");
  masthead.add("span", "muted").text(document.context);
  Element links = masthead.add("nav");
  for (const Section& section : sections) {
    links.add("a").set("href", "#" + section.title).text(section.title);
  }

  Element banner = header.add("div", "verdict panel " + class_of(tone_of(verdict.outcome)));
  Element words = banner.add("div");
  words.add("h1").text(name_of(verdict.outcome));
  words.add("p").text(verdict.summary);
  for (const std::string& warning : verdict.warnings) words.add("p", "warning").text(warning);
  Element highlights = banner.add("div", "highlights");
  for (const Fact& fact : document.highlights) {
    Element figure = highlights.add("div");
    add_text(figure, "b", fact.value);
    figure.add("span", "muted").text(fact.label);
  }
}

}  // namespace

std::string to_html(const Report& report) {
  const Document document = document_of(report);
  std::vector<Section> sections = document.results;
  if (!document.failures.blocks.empty()) sections.insert(sections.begin(), document.failures);
  sections.push_back(document.run);

  pugi::xml_document tree;
  Element body = Element(tree).add("body");
  add_header(body, document, sections);
  Element main = body.add("main");
  html::ChartPainter painter;
  for (const Section& section : sections) {
    BlockWriter writer{main.add("section").set("id", section.title), painter};
    writer.section.add("h2").text(section.title);
    for (const Block& block : section.blocks) std::visit(writer, block);
  }

  std::ostringstream page;
  page << kHead << "<title>assay: " << name_of(document.verdict.outcome) << "</title>\n<style>\n"
       << html::kStyle << "</style>\n</head>\n";
  tree.print(page, "", pugi::format_raw | pugi::format_no_empty_element_tags);
  page << "\n</html>\n";
  return page.str();
}

}  // namespace assay::reports
