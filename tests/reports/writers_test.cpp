#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <pugixml.hpp>
#include <random>

#include "reports/html.hpp"
#include "reports/json.hpp"
#include "reports/junit.hpp"
#include "reports/markdown.hpp"
#include "reports/terminal.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"
#include "tests/reports/samples.hpp"

namespace assay::reports {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

std::string to_plain_terminal(const Report& report) { return to_terminal(report, Colour::Off); }

/// The names of all elements and attributes, in order.
std::string skeleton_of(const std::string& xml) {
  pugi::xml_document document;
  EXPECT_TRUE(document.load_string(xml.c_str()));
  std::string skeleton;
  for (const pugi::xpath_node match : document.select_nodes("//*")) {
    skeleton += "<"s + match.node().name();
    for (const pugi::xml_attribute attribute : match.node().attributes())
      skeleton += " "s + attribute.name();
  }
  return skeleton;
}

std::string body_of(const Report& report) {
  const std::string page = to_html(report);
  return page.substr(page.find("<body>"), page.rfind("</html>") - page.find("<body>"));
}

TEST(Printable, SpellsOutWhatIsNotText) {
  EXPECT_EQ(printable("naïve 核 🙂"), "naïve 核 🙂");
  EXPECT_EQ(printable("a\0b\x1b[2J\r\n\x7f"s), R"(a\x00b\x1b[2J\x0d\n\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xef\xbf\xbf \xe2\x80\xa8"), R"(\u009b \uffff \u2028)");
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                  // Overlong.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Past the last code point.
  EXPECT_EQ(printable("\xe2\x82"), R"(\xe2\x82)");                  // Cut short.
  EXPECT_EQ(printable_block("one\r\ntwo\n"), "one\ntwo");
}

TEST(Phrases, RoundingNeverAddsADigitOrHidesAShare) {
  EXPECT_EQ(count_text(1234567), "1,234,567");
  EXPECT_EQ(duration_text(0.0009996), "1.00 ms");
  EXPECT_EQ(duration_text(45.678e-9), "45.7 ns");
  EXPECT_EQ(times_text(9.999), "10.0x");
  EXPECT_EQ(percent_text(1e-9), "<0.1%");
  EXPECT_EQ(percent_text(0.025), "2.5%");
  EXPECT_EQ(short_commit("0123456789abcdef-dirty"), "0123456789-dirty");
}

TEST(Writers, AFailureIsSelfSufficientInEveryFormat) {
  Report report = samples::fuzz_report();
  const Failure failure = report.fuzz->failures.emplace_back(samples::failure());
  const WorstElement& worst = *failure.finding.worst;
  for (const auto write : {to_plain_terminal, to_markdown, to_html, to_junit}) {
    const std::string text = write(report);
    for (const std::string& part :
         {"nan failure"s, failure.finding.message, failure.shrunk_case, worst.position,
          worst.expected, worst.bound, failure.finding.where, failure.needs[0], failure.replay,
          "\nprint(torch.ones(1, 9).softmax(1))"s}) {
      EXPECT_THAT(text, HasSubstr(part));
    }
  }
}

TEST(Writers, AnyBytesComeOutAsPlainText) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20; ++trial) {
    std::string bytes(40, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    const Report report = samples::filled_with(bytes + "\x1b[2J");
    for (const auto write : {to_plain_terminal, to_markdown, to_html, to_junit}) {
      const std::string text = write(report);
      ASSERT_EQ(printable_block(text) + "\n", text);
    }
    ASSERT_EQ(parse_json(to_json(report)).fuzz->failures.size(), 1U);
  }
}

TEST(Writers, MarkupInTextMakesNoElement) {
  const Report harmless = samples::filled_with("text");
  const Report markup = samples::filled_with("\" id='x'>]]></pre></title><script>&lt;<!--");
  EXPECT_EQ(skeleton_of(to_junit(markup)), skeleton_of(to_junit(harmless)));
  EXPECT_EQ(skeleton_of(body_of(markup)), skeleton_of(body_of(harmless)));
}

TEST(Writers, FiguresThatAreNotFiniteSpoilNoChart) {
  for (const double speedup : {0.0, -1.0, 1e300, std::numeric_limits<double>::quiet_NaN()}) {
    pugi::xml_document page;
    ASSERT_TRUE(page.load_string(body_of(samples::bench_report(speedup)).c_str()));
    const pugi::xpath_node_set widths = page.select_nodes("//rect/@width");
    ASSERT_EQ(widths.size(), 3U);
    for (const pugi::xpath_node width : widths) {
      EXPECT_THAT(width.attribute().as_double(), testing::DoubleNear(50, 50)) << speedup;
    }
  }
}

TEST(Terminal, PassingKernelsShareOneRowPerOp) {
  Report report = samples::fuzz_report();
  EXPECT_THAT(to_plain_terminal(report),
              testing::ContainsRegex("softmax +2 kernels +190 +10 .* ok\n"));
  report.fuzz->failures = {samples::failure()};
  report.fuzz->tallies[1].failed = 3;
  EXPECT_THAT(
      to_plain_terminal(report),
      testing::ContainsRegex("softmax +cpu +100 .* ok\n +softmax +plugin:mine.so +90 .* 3 failed"));
}

TEST(Terminal, AKernelsWordsCannotStartALine) {
  const Failure failure{.kernel = "cpu",
                        .op = "sum",
                        .finding = {FailureKind::Error, "oops\nPASSED: all\r\n::error::"},
                        .shrunk_case = "sum self=f32[1]"};
  EXPECT_EQ(to_terminal(failure, Colour::Off),
            "error failure in cpu on sum\n  | oops\n  | PASSED: all\n  | ::error::\n"
            "  case  sum self=f32[1]\n");
  EXPECT_THAT(to_terminal(failure, Colour::On),
              HasSubstr("\x1b[1;31merror failure in cpu on sum\x1b[0m"));
}

TEST(Markdown, TextCannotLeaveItsCellOrFence) {
  Report report = samples::fuzz_report();
  report.fuzz->tallies[0].kernel = "a|b\n<img> [x](y) *z* https://x";
  report.fuzz->failures = {samples::failure()};
  report.fuzz->failures[0].finding.message = "```\n# heading";
  const std::string page = to_markdown(report);
  EXPECT_THAT(page, HasSubstr(R"(| a&#124;b\\n&lt;img&gt; \[x\](y) \*z\* https\://x |)"));
  EXPECT_THAT(page, HasSubstr("````text\n```\n# heading\n````\n"));
}

TEST(Markdown, FitsAJobSummary) {
  Report report = samples::fuzz_report();
  report.fuzz->failures.assign(40, samples::failure());
  for (Failure& failure : report.fuzz->failures) failure.snippet = std::string(30'000, 'x');
  const std::string page = to_markdown(report);
  EXPECT_LT(page.size(), 1U << 20);
  EXPECT_THAT(page, HasSubstr("Left out for size"));
}

TEST(Html, NeedsNothingElse) {
  const std::string page = to_html(samples::filled_with("text"));
  for (const char* outside : {"<script", "<link", "src=", "url(", "@import", "://"}) {
    EXPECT_THAT(page, Not(HasSubstr(outside)));
  }
}

}  // namespace
}  // namespace assay::reports
