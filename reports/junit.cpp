#include "reports/junit.hpp"

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "reports/content/failures.hpp"
#include "reports/grades.hpp"
#include "reports/terminal.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"
#include "reports/totals.hpp"

namespace assay::reports {
namespace {

void set(pugi::xml_node node, const char* attribute, std::string_view value) {
  node.append_attribute(attribute) = printable(value).c_str();
}

/// A <testsuite>, which keeps its own counts and those of the whole file.
class Suite {
 public:
  Suite(pugi::xml_node root, std::string name, double seconds)
      : node_(root.append_child("testsuite")), name_(std::move(name)) {
    set(node_, "name", name_);
    add_counts(node_);
    set(node_, "time", std::to_string(seconds));
  }

  static void add_counts(pugi::xml_node node) {
    for (const char* count : {"tests", "failures", "errors", "skipped"}) set(node, count, "0");
  }

  /// The calls below concern the test that was added last.
  void add_test(const std::string& group, const std::string& name) {
    test_ = node_.append_child("testcase");
    set(test_, "classname", name_ + "." + group);
    set(test_, "name", name);
    increment("tests");
  }

  void fail(const std::string& message, const std::string& details = "") {
    mark("failure", "failures", message).text() = printable_block(details).c_str();
  }

  void fail(const std::vector<FailureCard>& cards) {
    std::vector<std::string> details;
    details.reserve(cards.size());
    for (const FailureCard& card : cards) details.push_back(to_terminal(card, Colour::Off));
    fail(cards.front().title, joined(details, "\n"));
  }

  void error(const std::string& message) { mark("error", "errors", message); }
  void skip(const std::string& message) { mark("skipped", "skipped", message); }

 private:
  pugi::xml_node mark(const char* element, const char* count, const std::string& message) {
    increment(count);
    const pugi::xml_node node = test_.append_child(element);
    set(node, "message", message);
    return node;
  }

  void increment(const char* count) {
    for (const pugi::xml_node node : {node_, node_.parent()}) {
      node.attribute(count) = node.attribute(count).as_int() + 1;
    }
  }

  pugi::xml_node node_;
  pugi::xml_node test_;
  std::string name_;
};

void add_suite(pugi::xml_node root, const FuzzResult& fuzz) {
  Suite suite(root, "fuzz", fuzz.seconds);
  for (const KernelTally& tally : tallies_of(fuzz)) {
    suite.add_test(tally.kernel, tally.op);
    std::vector<FailureCard> cards;
    for (const Failure* failure : failures_of(fuzz, tally)) cards.push_back(card_of(*failure));
    if (!cards.empty()) {
      suite.fail(cards);
    } else if (tally.judged == 0) {
      suite.skip("no case was judged; " + count_text(tally.declined) + " declined");
    }
  }
}

void add_suite(pugi::xml_node root, const BenchResult& bench) {
  Suite suite(root, "bench", bench.seconds);
  for (const BenchRow& row : bench.rows) {
    for (const KernelTiming& timing : row.timings) {
      suite.add_test(timing.kernel, row.workload + ", " + threads_text(row.threads));
      if (timing.status == TimingStatus::Wrong) {
        suite.fail({card_of(row, timing)});
      } else if (timing.status != TimingStatus::Timed) {
        suite.skip(std::string(name_of(timing.status)) + " " + timing.note);
      }
    }
  }
}

void add_suite(pugi::xml_node root, const GateResult& gate) {
  Suite suite(root, "gate", gate.seconds);
  for (const GateRow& row : gate.rows) {
    suite.add_test(row.kernel, row.workload + ", " + threads_text(row.threads));
    std::string message(name_of(row.verdict));
    if (row.time_ratio) message += ": time " + change_text(row.time_ratio->value);
    message += " against " + gate.baseline;
    if (row.verdict == GateVerdict::Wrong) {
      suite.fail({card_of(row)});
    } else if (row.verdict == GateVerdict::Slower) {
      suite.fail(message, row.case_text);
    } else if (row.verdict != GateVerdict::Same && row.verdict != GateVerdict::Faster) {
      suite.skip(message);
    }
  }
}

void add_suite(pugi::xml_node root, const GradeResult& grade, const Report& report) {
  std::map<std::string, FailureCard> cards;  // By their replay commands.
  for (const FailureCard& card : failure_cards(report)) cards.emplace(card.replay, card);
  Suite suite(root, "grade", grade.seconds);
  for (const GradeRow& row : grade.rows) {
    suite.add_test(row.problem.empty() ? "no problem" : row.problem,
                   row.answer.empty() ? "no answer" : row.answer);
    const std::string message =
        std::string(name_of(row.verdict)) + (row.note.empty() ? "" : ": " + row.note);
    if (row.verdict == GradeVerdict::Wrong || row.verdict == GradeVerdict::Broken) {
      const auto card = cards.find(row.replay);
      suite.fail(message,
                 card == cards.end() ? row.replay : to_terminal(card->second, Colour::Off));
    } else if (row.verdict == GradeVerdict::NotRun) {
      suite.skip(message);
    } else if (row.verdict != GradeVerdict::Right) {
      suite.error(message);
    }
  }
}

}  // namespace

std::string to_junit(const Report& report) {
  pugi::xml_document document;
  const pugi::xml_node root = document.append_child("testsuites");
  set(root, "name", "assay");
  Suite::add_counts(root);
  if (report.grade) add_suite(root, *report.grade, report);
  if (has_ungraded_kernel(report)) {
    if (report.fuzz) add_suite(root, *report.fuzz);
    if (report.bench) add_suite(root, *report.bench);
  }
  if (report.gate) add_suite(root, *report.gate);

  // Without this, a run that was cut short or checked nothing would look green.
  const Verdict verdict = verdict_of(report);
  if (verdict.outcome != Outcome::Passed && verdict.outcome != Outcome::Failed) {
    Suite suite(root, "run", 0);
    suite.add_test("assay", "reaches a verdict");
    suite.error(std::string(name_of(verdict.outcome)) + ": " + verdict.summary);
  }

  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace assay::reports
