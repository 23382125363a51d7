#include "reports/grades.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "reports/grouping.hpp"

namespace assay::reports {
namespace {

bool is_listed_before(const GradeRow& left, const GradeRow& right) {
  if (left.problem.empty() != right.problem.empty()) return right.problem.empty();
  const int order = strverscmp(left.problem.c_str(), right.problem.c_str());
  return (order != 0 ? order : strverscmp(left.answer.c_str(), right.answer.c_str())) < 0;
}

/// The counts of the rows that have a problem, and that `meets` accepts.
GradeTotal count_rows(const std::vector<GradeRow>& rows, const auto& meets) {
  GradeTotal total;
  std::set<std::string> problems;
  for (const GradeRow& row : rows) {
    if (row.problem.empty() || !meets(row)) continue;
    total.answers += row.answer.empty() ? 0 : 1;
    problems.insert(row.problem_file);
  }
  total.problems = std::ssize(problems);
  return total;
}

/// Of two attempts at one row, the higher counts. A failure may show in only one of them.
int weight_of(const GradeRow& row) {
  if (row.verdict == GradeVerdict::NotRun) return 0;
  if (row.verdict == GradeVerdict::Wrong) return 4;
  if (row.verdict == GradeVerdict::Broken) return 3;
  return row.speedup ? 2 : 1;
}

}  // namespace

std::optional<double> geometric_mean_of(std::span<const double> values) {
  if (values.empty()) return std::nullopt;
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

void tally_grades(GradeResult& grade) {
  std::ranges::stable_sort(grade.rows, is_listed_before);
  const GradeTotal all = count_rows(grade.rows, [](const GradeRow&) { return true; });
  grade.problems = all.problems;
  grade.answers = all.answers;

  const auto share = [](std::int64_t part, std::int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
  };
  const auto add_total = [&](std::string name, const auto& meets) {
    GradeTotal& total = grade.totals.emplace_back(count_rows(grade.rows, meets));
    total.name = std::move(name);
    total.answer_share = share(total.answers, all.answers);
    total.problem_share = share(total.problems, all.problems);
  };
  grade.totals.clear();
  add_total("right", [](const GradeRow& row) { return row.verdict == GradeVerdict::Right; });
  for (const double least : {1.0, 1.5, 2.0}) {
    if (!grade.timed) break;
    add_total(fmt::format("fast_{}", least),
              [&](const GradeRow& row) { return row.speedup.value_or(0) > least; });
  }

  std::vector<double> speedups;
  for (const GradeRow& row : grade.rows) {
    if (row.speedup) speedups.push_back(*row.speedup);
  }
  grade.speedup = geometric_mean_of(speedups);
}

bool has_ungraded_kernel(const Report& report) {
  if (!report.grade) return true;
  std::set<std::string> graded;
  for (const GradeRow& row : report.grade->rows)
    graded.insert(row.kernels.begin(), row.kernels.end());
  const auto is_other = [&](const auto& each) {
    return !graded.contains(each.kernel) && !is_speedup_reference(each.kernel);
  };
  const auto has_other = [&](const BenchRow& row) {
    return std::ranges::any_of(row.timings, is_other);
  };
  const auto is_other_fault = [&](const Failure& each) { return !graded.contains(each.kernel); };
  return (report.fuzz && (std::ranges::any_of(report.fuzz->tallies, is_other) ||
                          std::ranges::any_of(report.fuzz->failures, is_other_fault))) ||
         (report.bench && std::ranges::any_of(report.bench->rows, has_other));
}

void add_grades(GradeResult& total, const GradeResult& part) {
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (std::size_t i = 0; i < total.rows.size(); ++i)
    positions[{total.rows[i].problem_file, total.rows[i].answer_file}] = i;
  for (const GradeRow& row : part.rows) {
    const auto match = positions.find({row.problem_file, row.answer_file});
    if (match == positions.end()) {
      total.rows.push_back(row);
    } else if (weight_of(row) > weight_of(total.rows[match->second])) {
      total.rows[match->second] = row;
    }
  }
  // An answer may have been added between two runs.
  std::set<std::string> answered;
  for (const GradeRow& row : total.rows) {
    if (!row.answer.empty()) answered.insert(row.problem_file);
  }
  std::erase_if(total.rows, [&](const GradeRow& row) {
    return row.answer.empty() && answered.contains(row.problem_file);
  });
  total.timed = total.timed || part.timed;
  total.seconds += part.seconds;
  for (const std::string& note : part.notes) add_if_absent(total.notes, note);
  tally_grades(total);
}

}  // namespace assay::reports
