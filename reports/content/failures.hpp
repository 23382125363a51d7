#pragma once

#include <vector>

#include "reports/document.hpp"

namespace assay::reports {

/// The name under which the failure's test is written beside the reports.
std::string test_file_name(const Failure& failure);

std::string caption_of(const ElementMap& map);

/// The picture as text, with its caption, and the numbers of its rows and columns.
std::vector<std::string> lines_of(const ElementMap& map);

FailureCard card_of(const Failure& failure);
FailureCard card_of(const BenchRow& row, const KernelTiming& timing);
FailureCard card_of(const GateRow& row);
/// For a row with an error that belongs to no case.
FailureCard card_of(const GradeRow& row);

/// A card for each wrong result that fails the run, and for each error of a graded answer.
std::vector<FailureCard> failure_cards(const Report& report);

}  // namespace assay::reports
