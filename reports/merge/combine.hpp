#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/model/report.hpp"

// Adds the results of one run to those of others.
namespace assay::reports {

/// Calls `add` if both have this part of a report, and otherwise keeps the one that there is.
template <class Result>
void add_part(std::optional<Result>& total, const std::optional<Result>& part,
              void (*add)(Result&, const Result&)) {
  if (!total) {
    total = part;
  } else if (part) {
    add(*total, *part);
  }
}

/// Keeps the wider `--rtol` and `--atol`, and the warnings of both.
void add_caveats(Report& total, const Report& part);

FuzzScope scope_of(const FuzzResult& fuzz);

/// Adds cases that `total` has not counted.
void add_fuzz(FuzzResult& total, const FuzzResult& part);

/// Adds only the failures that `total` lacks, from a run whose cases it has counted already. A
/// flaky failure may show in only one of two attempts.
void add_repeated_fuzz(FuzzResult& total, const FuzzResult& part);

/// Such as "shards 2 and 5 of 8 are missing", for each split run among `scopes` that has gaps.
std::vector<std::string> missing_shards(const std::vector<FuzzScope>& scopes);

/// Whether `part` has rows, and `total` has every one of them.
bool covers(const BenchResult& total, const BenchResult& part);
bool covers(const GateResult& total, const GateResult& part);

/// Adds the rows that `total` lacks.
void add_rows(BenchResult& total, const BenchResult& part);
void add_rows(GateResult& total, const GateResult& part);

}  // namespace assay::reports
