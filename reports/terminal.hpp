#pragma once

#include <cstdio>
#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

struct FailureCard;

enum class Colour : bool { Off, On };

/// On if `stream` is a terminal that shows colour, and NO_COLOR is unset or empty.
Colour colour_for(std::FILE* stream);

/// Results, then failures, then the verdict, which so stays on the screen.
std::string to_terminal(const Report& report, Colour colour);

/// One failure as a report shows it.
std::string to_terminal(const Failure& failure, Colour colour);
std::string to_terminal(const Finding& finding, Colour colour);
std::string to_terminal(const FailureCard& card, Colour colour);

}  // namespace assay::reports
