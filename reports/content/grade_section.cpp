#include <fmt/format.h>

#include "reports/content/sections.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

Tone tone_of_grade(GradeVerdict verdict) {
  switch (verdict) {
    case GradeVerdict::Right: return Tone::Good;
    case GradeVerdict::Wrong:
    case GradeVerdict::Broken: return Tone::Bad;
    case GradeVerdict::NotRun: return Tone::Muted;
    default: return Tone::Warning;
  }
}

/// The rest is on the row's card, or in report.json.
std::string start_of_note(const std::string& note) {
  std::size_t length = 100;
  if (note.size() <= length) return note;
  const auto is_inside_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (length > 0 && is_inside_character(note[length])) --length;
  return note.substr(0, length) + "...";
}

/// An answer may be a thousand times slower than its reference.
std::string speedup_text(double ratio) {
  return ratio < 0.1 ? fmt::format("{:.2g}x", ratio) : times_text(ratio);
}

Table answer_table(const GradeResult& grade) {
  Table table{"", {{"problem"}, {"answer"}, {"verdict"}, {"cases", true}, {"unproven", true}}};
  if (grade.timed) table.columns.insert(table.columns.end(), {{"time", true}, {"speed-up", true}});
  table.columns.emplace_back();
  for (const GradeRow& row : grade.rows) {
    std::vector<Text> cells{{row.problem},
                            {row.answer},
                            {std::string(name_of(row.verdict)), tone_of_grade(row.verdict)},
                            {row.cases > 0 ? count_text(row.cases) : ""},
                            {row.cases > 0 ? percent_text(row.unproven_share) : ""}};
    if (grade.timed) {
      cells.push_back({row.seconds ? duration_text(*row.seconds) : ""});
      cells.push_back({row.speedup ? speedup_text(*row.speedup) : "",
                       row.speedup.value_or(0) > 1 ? Tone::Good : Tone::Plain});
    }
    // A row without a problem has no card, and its note names the problems that it might answer.
    cells.push_back({row.problem.empty() ? row.note : start_of_note(row.note), Tone::Muted});
    table.rows.push_back(std::move(cells));
  }
  return table;
}

std::string label_of_total(const GradeTotal& total) {
  if (total.name == "right") return total.name;
  const std::string least = total.name.substr(total.name.find('_') + 1);
  return fmt::format("right and {} ({})", least == "1" ? "faster" : "over " + least + "x as fast",
                     total.name);
}

Table totals_table(const GradeResult& grade) {
  Table table{"Totals",
              {{""}, {"answers", true}, {"share", true}, {"problems", true}, {"share", true}}};
  for (const GradeTotal& total : grade.totals) {
    table.rows.push_back({{label_of_total(total)},
                          {count_text(total.answers)},
                          {percent_text(total.answer_share)},
                          {count_text(total.problems)},
                          {percent_text(total.problem_share)}});
  }
  return table;
}

}  // namespace

Facts grade_highlights(const GradeResult& grade) {
  Facts facts{{"answers to " + counted(grade.problems, "problem"), {count_text(grade.answers)}}};
  for (const GradeTotal& total : grade.totals) {
    if (total.name == "right" || total.name == "fast_1")
      facts.push_back({label_of_total(total), {percent_text(total.answer_share)}});
  }
  if (grade.speedup) facts.push_back({"mean speed-up", {speedup_text(*grade.speedup)}});
  return facts;
}

Section grade_section(const GradeResult& grade) {
  Section section{"Grades"};
  section.blocks.emplace_back(
      Text{fmt::format("{} to {}, in {}.", counted(grade.answers, "answer"),
                       counted(grade.problems, "problem"), duration_text(grade.seconds))});
  if (grade.speedup) {
    section.blocks.emplace_back(
        Text{fmt::format("Speed-ups are over each problem's reference. Their geometric mean is {}.",
                         speedup_text(*grade.speedup))});
  }
  add_notes(section, grade.notes);
  if (!grade.rows.empty()) section.blocks.emplace_back(answer_table(grade));
  section.blocks.emplace_back(totals_table(grade));
  return section;
}

}  // namespace assay::reports
