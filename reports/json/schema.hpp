#pragma once

#include <span>
#include <string_view>

#include "reports/model/report.hpp"

// The names in report.json. Each `fields` serves both writing and reading, so the two cannot drift
// apart. Users' files and scripts depend on these names: add to them, and never change one.
namespace assay::reports::schema {

inline std::span<const std::string_view> names_of(FailureKind) { return kFailureKindNames; }
inline std::span<const std::string_view> names_of(TimingStatus) { return kTimingStatusNames; }
inline std::span<const std::string_view> names_of(GateVerdict) { return kGateVerdictNames; }
inline std::span<const std::string_view> names_of(GradeVerdict) { return kGradeVerdictNames; }

void fields(auto& field, Environment& environment) {
  field("cpu", environment.cpu);
  field("cores", environment.cores);
  field("target", environment.target);
  field("compiler", environment.compiler);
  field("libtorch", environment.libtorch);
  field("assay_version", environment.assay_version);
  field("assay_commit", environment.assay_commit);
  field("commit", environment.commit);
  field("cuda", environment.cuda);
  field("gpu", environment.gpu);
}

void fields(auto& field, WorstElement& worst) {
  field("position", worst.position);
  field("expected", worst.expected);
  field("got", worst.got);
  field("bound", worst.bound);
}

void fields(auto& field, ElementMap& map) {
  field("label", map.label);
  field("row_step", map.row_step);
  field("column_step", map.column_step);
  field("marks", map.marks);
}

void fields(auto& field, Finding& finding) {
  field("kind", finding.kind);
  field("message", finding.message);
  field("worst", finding.worst);
  field("where", finding.where);
  field("map", finding.map);
}

void fields(auto& field, Failure& failure) {
  field("kernel", failure.kernel);
  field("op", failure.op);
  field("dtypes", failure.dtypes);
  field("case", failure.shrunk_case);
  fields(field, failure.finding);
  field("needs", failure.needs);
  field("flaky", failure.flaky);
  field("occurrences", failure.occurrences);
  field("original_case", failure.original_case);
  field("replay", failure.replay);
  field("snippet", failure.snippet);
  field("test", failure.test);
  field("kinds", failure.kinds);
  field("when", failure.when);
}

void fields(auto& field, KnownFailureUse& known) {
  field("source", known.source);
  field("kernel", known.kernel);
  field("summary", known.summary);
  field("reason", known.reason);
  field("tried", known.tried);
  field("matched", known.matched);
  field("stale", known.stale);
}

void fields(auto& field, KernelTally& tally) {
  field("kernel", tally.kernel);
  field("op", tally.op);
  field("judged", tally.judged);
  field("failed", tally.failed);
  field("known", tally.known);
  field("declined", tally.declined);
  field("elements", tally.elements);
  field("unproven_elements", tally.unproven_elements);
  field("sampled_elements", tally.sampled_elements);
  field("unproven_cases", tally.unproven_cases);
  field("decline_reason", tally.decline_reason);
  field("warned", tally.warned);
  field("rows_alone", tally.rows_alone);
  field("worst_error_share", tally.worst_error_share);
}

void fields(auto& field, CoverageCell& cell) {
  field("op", cell.op);
  field("dtype", cell.dtype);
  field("mode", cell.mode);
  field("layout", cell.layout);
  field("alignment", cell.alignment);
  field("size", cell.size);
  field("cases", cell.cases);
}

void fields(auto& field, FuzzResult& fuzz) {
  field("seed", fuzz.seed);
  field("tier", fuzz.tier);
  field("shard", fuzz.shard);
  field("strict", fuzz.strict);
  field("invalid", fuzz.invalid);
  field("allowed", fuzz.allowed);
  field("where", fuzz.where);
  field("min_judged", fuzz.min_judged);
  field("deterministic", fuzz.deterministic);
  field("batch_invariant", fuzz.batch_invariant);
  field("cases", fuzz.cases);
  field("seconds", fuzz.seconds);
  field("failures", fuzz.failures);
  field("known", fuzz.known);
  field("notes", fuzz.notes);
  field("tallies", fuzz.tallies);
  field("coverage", fuzz.coverage);
}

void fields(auto& field, Estimate& estimate) {
  field("value", estimate.value);
  field("low", estimate.low);
  field("high", estimate.high);
}

void fields(auto& field, KernelTiming& timing) {
  field("kernel", timing.kernel);
  field("status", timing.status);
  field("seconds", timing.seconds);
  field("speedup", timing.speedup);
  field("gigabytes_per_second", timing.gigabytes_per_second);
  field("ceiling_share", timing.ceiling_share);
  field("gigaflops_per_second", timing.gigaflops_per_second);
  field("unchecked", timing.is_unchecked);
  field("waits_for_host", timing.waits_for_host);
  field("note", timing.note);
  field("finding", timing.finding);
  field("replay", timing.replay);
}

/// What the rows of bench and gate share.
void workload_fields(auto& field, auto& row) {
  field("workload", row.workload);
  field("family", row.family);
  field("op", row.op);
  field("dtype", row.dtype);
  field("case", row.case_text);
  field("threads", row.threads);
}

void fields(auto& field, BenchRow& row) {
  workload_fields(field, row);
  field("necessary_bytes", row.necessary_bytes);
  field("working_set_bytes", row.working_set_bytes);
  field("ceiling_gigabytes_per_second", row.ceiling_gigabytes_per_second);
  field("flops", row.flops);
  field("launch_seconds", row.launch_seconds);
  field("timings", row.timings);
}

void fields(auto& field, BenchSummary& summary) {
  field("family", summary.family);
  field("kernel", summary.kernel);
  field("threads", summary.threads);
  field("rows", summary.rows);
  field("geometric_mean", summary.geometric_mean);
  field("lowest", summary.lowest);
}

void fields(auto& field, BenchResult& bench) {
  field("suite", bench.suite);
  field("seconds", bench.seconds);
  field("notes", bench.notes);
  field("lost_rows", bench.lost_rows);
  field("summaries", bench.summaries);
  field("rows", bench.rows);
}

void fields(auto& field, GateRow& row) {
  workload_fields(field, row);
  field("kernel", row.kernel);
  field("verdict", row.verdict);
  field("time_ratio", row.time_ratio);
  field("candidate_seconds", row.candidate_seconds);
  field("baseline_seconds", row.baseline_seconds);
  field("launches", row.launches);
  field("unchecked", row.is_unchecked);
  field("note", row.note);
  field("finding", row.finding);
  field("replay", row.replay);
}

void fields(auto& field, GateResult& gate) {
  field("suite", gate.suite);
  field("baseline", gate.baseline);
  field("baseline_commit", gate.baseline_commit);
  field("threshold", gate.threshold);
  field("seconds", gate.seconds);
  field("notes", gate.notes);
  field("rows", gate.rows);
}

void fields(auto& field, GradeRow& row) {
  field("problem", row.problem);
  field("answer", row.answer);
  field("verdict", row.verdict);
  field("speedup", row.speedup);
  field("seconds", row.seconds);
  field("reference_seconds", row.reference_seconds);
  field("cases", row.cases);
  field("unproven_share", row.unproven_share);
  field("note", row.note);
  field("message", row.message);
  field("replay", row.replay);
  field("problem_file", row.problem_file);
  field("answer_file", row.answer_file);
  field("kernels", row.kernels);
}

void fields(auto& field, GradeTotal& total) {
  field("name", total.name);
  field("answers", total.answers);
  field("answer_share", total.answer_share);
  field("problems", total.problems);
  field("problem_share", total.problem_share);
}

void fields(auto& field, GradeResult& grade) {
  field("problems", grade.problems);
  field("answers", grade.answers);
  field("timed", grade.timed);
  field("seconds", grade.seconds);
  field("totals", grade.totals);
  field("speedup", grade.speedup);
  field("notes", grade.notes);
  field("rows", grade.rows);
}

void fields(auto& field, FuzzScope& scope) {
  field("seed", scope.seed);
  field("shard", scope.shard);
  field("tier", scope.tier);
  field("invalid", scope.invalid);
  field("selection", scope.selection);
}

void fields(auto& field, MergeSource& source) {
  field("file", source.file);
  field("command", source.command);
  field("started", source.started);
  field("interrupted", source.interrupted);
  field("fuzz", source.fuzz);
}

void fields(auto& field, NightRow& row) {
  field("workload", row.workload);
  field("threads", row.threads);
  field("kernel", row.kernel);
  field("seconds", row.seconds);
  field("speedup", row.speedup);
}

void fields(auto& field, Night& night) {
  field("started", night.started);
  field("commit", night.commit);
  field("cpu", night.cpu);
  field("gpu", night.gpu);
  field("libtorch", night.libtorch);
  field("verdict", night.verdict);
  field("summary", night.summary);
  field("rows", night.rows);
}

void fields(auto& field, MergeResult& merge) {
  field("problems", merge.problems);
  field("lasting_problems", merge.lasting_problems);
  field("notes", merge.notes);
  field("sources", merge.sources);
  field("nights", merge.nights);
}

void fields(auto& field, Report& report) {
  field("command", report.command);
  field("started", report.started);
  field("interrupted", report.interrupted);
  field("rtol", report.rtol);
  field("atol", report.atol);
  field("warnings", report.warnings);
  field("environment", report.environment);
  field("grade", report.grade);
  field("fuzz", report.fuzz);
  field("bench", report.bench);
  field("gate", report.gate);
  field("merge", report.merge);
}

}  // namespace assay::reports::schema
