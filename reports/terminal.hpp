#pragma once

#include <cstdio>
#include <optional>
#include <string>

#include "reports/model/report.hpp"

namespace assay::reports {

struct FailureCard;

enum class Colour : bool { Off, On };

/// On if `stream` is a terminal that shows colour, and NO_COLOR is unset or empty.
Colour colour_for(std::FILE* stream);

/// The width of `stream`, if it is a terminal.
std::optional<std::size_t> columns_of(std::FILE* stream);

/// Prints the results, the failures and last the verdict, so that the verdict stays on the screen.
/// In a table that is wider than `columns`, long first cells get lines of their own.
std::string to_terminal(const Report& report, Colour colour,
                        std::optional<std::size_t> columns = std::nullopt);

/// One failure as a report shows it.
std::string to_terminal(const Failure& failure, Colour colour);
std::string to_terminal(const FailureCard& card, Colour colour);

}  // namespace assay::reports
