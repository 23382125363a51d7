#include "reports/content/failures.hpp"

#include <fmt/format.h>

#include <set>

#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

/// LibTorch's errors can carry pages of stack trace.
std::string abridged(const std::string& message) {
  constexpr std::size_t kLongest = 2000;
  if (message.size() <= kLongest) return message;
  // A Python traceback names its error at the end, and a C++ error at the start.
  return fmt::format("{}\n[{} more in report.json]\n{}", message.substr(0, kLongest / 2),
                     counted(std::ssize(message) - std::int64_t{kLongest}, "byte"),
                     message.substr(message.size() - kLongest / 2));
}

/// `subject` says whose finding it is.
FailureCard card_on_case(const Finding& finding, const std::string& subject,
                         const std::string& case_text, const std::string& replay) {
  FailureCard card{.title = fmt::format("{} failure in {}", name_of(finding.kind), subject),
                   .message = abridged(finding.message),
                   .facts = {{"case", code(case_text)}},
                   .replay = replay,
                   .map = finding.map};
  if (const auto& worst = finding.worst) {
    card.facts.insert(card.facts.end(), {{"at", code(worst->position)},
                                         {"expected", code(worst->expected)},
                                         {"got", code(worst->got)},
                                         {"bound", code(worst->bound)}});
  }
  if (!finding.where.empty()) card.facts.push_back({"where", {finding.where}});
  return card;
}

}  // namespace

std::string test_file_name(const Failure& failure) {
  // It does not start with test_, so that a bare `pytest` does not collect it.
  return fmt::format("regression_{:08x}.py", std::hash<std::string>()(failure.test) >> 32U);
}

std::string caption_of(const ElementMap& map) {
  if (map.row_step == 1 && map.column_step == 1) return "Wrong elements of " + map.label;
  return fmt::format("Wrong elements of {}, in blocks of {} x {}", map.label, map.row_step,
                     map.column_step);
}

std::vector<std::string> lines_of(const ElementMap& map) {
  constexpr std::size_t kMarksPerTick = 8;
  std::string ruler;
  for (std::size_t mark = 0; !map.marks.empty() && mark < map.marks.front().size();
       mark += kMarksPerTick) {
    if (ruler.size() > mark) continue;
    ruler.resize(mark, ' ');
    ruler += fmt::format("{} ", mark * map.column_step);
  }
  const std::size_t indent = std::to_string(map.marks.size() * map.row_step).size();
  std::vector<std::string> lines{caption_of(map) + ". # is wrong, + partly wrong, and . right.",
                                 std::string(indent + 1, ' ') + ruler.substr(0, ruler.size() - 1)};
  for (std::size_t row = 0; row < map.marks.size(); ++row)
    lines.push_back(fmt::format("{:>{}} {}", row * map.row_step, indent, map.marks[row]));
  return lines;
}

FailureCard card_of(const Failure& failure) {
  FailureCard card = card_on_case(failure.finding, failure.kernel + " on " + failure.op,
                                  failure.shrunk_case, failure.replay);
  if (!failure.needs.empty()) card.facts.push_back({"needs", {joined(failure.needs, "; ")}});
  if (failure.occurrences > 0) {
    card.facts.push_back(
        {"seen", {counted(failure.occurrences, "time") + ", in " + joined(failure.dtypes)}});
  }
  if (failure.flaky) {
    card.title = "flaky " + card.title;
    card.facts.push_back({"flaky", {"it did not fail on every repeat", Tone::Warning}});
  }
  card.snippet = failure.snippet;
  card.test = failure.test;
  if (!failure.test.empty())
    card.facts.push_back({"test", {test_file_name(failure) + ", beside the reports"}});
  return card;
}

FailureCard card_of(const BenchRow& row, const KernelTiming& timing) {
  return card_on_case(
      timing.finding.value_or(Finding{.message = timing.note}),
      fmt::format("{} on {}, {}", timing.kernel, row.workload, threads_text(row.threads)),
      row.case_text, timing.replay);
}

FailureCard card_of(const GateRow& row) {
  return card_on_case(
      row.finding.value_or(Finding{.message = row.note}),
      fmt::format("{} on {}, {}", row.kernel, row.workload, threads_text(row.threads)),
      row.case_text, row.replay);
}

FailureCard card_of(const GradeRow& row) {
  const std::string title = row.verdict == GradeVerdict::BadProblem
                                ? row.problem_file + " is a bad problem"
                            : row.verdict == GradeVerdict::Right
                                ? row.answer_file + " was not timed"
                                : fmt::format("{} is {}", row.answer_file, name_of(row.verdict));
  return {.title = title, .message = abridged(row.message), .replay = row.replay};
}

std::vector<FailureCard> failure_cards(const Report& report) {
  std::vector<FailureCard> cards;
  if (report.fuzz) {
    for (const Failure& failure : report.fuzz->failures) cards.push_back(card_of(failure));
  }
  if (report.bench) {
    for (const BenchRow& row : report.bench->rows) {
      for (const KernelTiming& timing : row.timings) {
        if (timing.status == TimingStatus::Wrong) cards.push_back(card_of(row, timing));
      }
    }
  }
  if (report.gate) {
    for (const GateRow& row : report.gate->rows) {
      if (row.verdict == GateVerdict::Wrong) cards.push_back(card_of(row));
    }
  }
  if (report.grade) {
    // All the answers to a bad problem have the same card.
    std::set<std::string> titles;
    for (const GradeRow& row : report.grade->rows) {
      if (!row.message.empty() && titles.insert(card_of(row).title).second)
        cards.push_back(card_of(row));
    }
  }
  return cards;
}

}  // namespace assay::reports
