#pragma once

#include <span>

#include "reports/model/report.hpp"

namespace assay::reports {

/// Puts the rows in the order of their problems' names and numbers, and counts the totals.
void tally_grades(GradeResult& grade);

/// Adds the rows of another shard, or of another attempt at the same one.
void add_grades(GradeResult& total, const GradeResult& part);

/// Whether `fuzz` and `bench` hold more than the details of graded answers, as after a merge.
bool has_ungraded_kernel(const Report& report);

/// Nothing if there are no values.
std::optional<double> geometric_mean_of(std::span<const double> values);

}  // namespace assay::reports
