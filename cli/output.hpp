#pragma once

#include <string>

#include "cli/commands.hpp"

// Where results go: the terminal, and the folder of `--out`.
namespace assay::cli {

/// Adds `--out`.
void add_out_flag(CLI::App& command, std::string& folder);

/// Throws UsageError now if the reports could not be written later.
void prepare_out_folder(const std::string& folder);

/// From now on a reader that leaves, as `head` does, costs neither the reports nor the exit status.
void outlive_closed_pipes();

/// Writes to stdout at once, so that errors on stderr keep their place.
void print(const std::string& text);

void print_error(const std::string& message);

/// Throws UsageError if `print` failed for another reason than a closed pipe.
void check_printing();

/// Prints the report, writes its files into `folder`, and returns the exit status.
int finish(Report& report, const std::string& folder);

}  // namespace assay::cli
