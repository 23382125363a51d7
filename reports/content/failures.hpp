#pragma once

#include <vector>

#include "reports/document.hpp"

namespace assay::reports {

FailureCard card_of(const Failure& failure);
FailureCard card_of(const BenchRow& row, const KernelTiming& timing);
FailureCard card_of(const GateRow& row);

/// A card for each wrong result that fails the run.
std::vector<FailureCard> failure_cards(const Report& report);

}  // namespace assay::reports
