#pragma once

#include <string>

#include "cli/commands.hpp"

// Where results go: the terminal, and the folder of `--out`.
namespace assay::cli {

/// Adds `--out`.
void add_out_flag(CLI::App& command, std::string& folder);

/// Throws UsageError now if the reports could not be written later.
void prepare_out_folder(const std::string& folder);

/// After this call, a closed stdout (as with `| head`) affects neither reports nor exit status. A
/// write past `ulimit -f` gives an error, and does not end the process.
void survive_failed_writes();

/// Writes to stdout and flushes, so that errors on stderr appear in the right order.
void print(const std::string& text);

void print_error(const std::string& message);

/// Throws UsageError if `print` failed for another reason than a closed pipe.
void check_printing();

/// Prints the report, writes its files into `folder`, and returns the exit status.
int finish(Report& report, const std::string& folder);

/// After a usage error: the chosen command has no report, so an earlier one must not pass for it.
void set_earlier_report_aside(const CLI::App& app);

/// Prints it before the search, so that a run which is killed outright can be repeated.
void announce_seed(std::uint64_t seed);

}  // namespace assay::cli
