#include "reports/known_draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"

namespace assay::reports {
namespace {

constexpr const char* kDraftHeading =
    "# A draft of a known-failure list, for --known. Each entry hides failures, so delete those "
    "that\n"
    "# you do not accept, narrow the others, and write down their real reasons.\n"
    "# An entry has only what this run saw: another seed may need its dtype or kind widened.\n"
    "version = 1\n";

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char each : printable(text)) {
    if (each == '"' || each == '\\') quoted += '\\';
    quoted += each;
  }
  return quoted + '"';
}

std::string toml_line(std::string_view key, const std::vector<std::string>& values) {
  std::vector<std::string> quoted;
  std::ranges::transform(values, std::back_inserter(quoted), toml_string);
  if (quoted.empty()) return "";
  return fmt::format("{} = {}\n", key, quoted.size() == 1 ? quoted[0] : "[" + joined(quoted) + "]");
}

std::string known_entry_of(const Failure& failure) {
  std::vector<std::string> kinds = failure.kinds;
  add_if_absent(kinds, std::string(name_of(failure.finding.kind)));
  std::vector<std::string> reason{
      "Draft: " + failure.finding.message.substr(0, failure.finding.message.find('\n'))};
  reason.insert(reason.end(), failure.needs.begin(), failure.needs.end());
  // An example runs in every later run, and must fail there without taking a whole timeout.
  const bool has_example =
      !failure.shrunk_case.empty() && !failure.flaky && failure.finding.kind != FailureKind::Hang;
  return "\n[[known]]\n" + toml_line("kernel", {failure.kernel}) + toml_line("op", {failure.op}) +
         toml_line("dtype", failure.dtypes) + toml_line("kind", kinds) +
         toml_line("when", failure.when) + toml_line("reason", {joined(reason, "; ")}) +
         (has_example ? toml_line("example", {failure.shrunk_case}) : "");
}

std::vector<std::string> known_entries_of(const Report& report) {
  std::vector<std::string> entries;
  for (const Failure& failure : report.fuzz ? report.fuzz->failures : std::vector<Failure>()) {
    if (failure.kernel != kOracleName) entries.push_back(known_entry_of(failure));
  }
  for (const BenchRow& row : report.bench ? report.bench->rows : std::vector<BenchRow>()) {
    for (const KernelTiming& timing : row.timings) {
      if (!timing.finding || timing.status == TimingStatus::KnownFault) continue;
      entries.push_back(known_entry_of({.kernel = timing.kernel,
                                        .op = row.op,
                                        .dtypes = {row.dtype},
                                        .finding = *timing.finding,
                                        .needs = {"on the benchmark row " + row.workload}}));
    }
  }
  return entries;
}

}  // namespace

std::string to_known_draft(const Report& report, const std::string& earlier) {
  // Whoever grades answers has no use for a list that excuses them.
  if (report.grade) return "";
  std::string added;
  for (const std::string& entry : known_entries_of(report)) {
    if (earlier.find(entry) == std::string::npos && added.find(entry) == std::string::npos)
      added += entry;
  }
  return added.empty() ? "" : (earlier.empty() ? kDraftHeading : earlier) + added;
}

}  // namespace assay::reports
