#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "assay/dtype.hpp"
#include "cli/commands.hpp"
#include "fuzz/options.hpp"

// Flags that several subcommands share.
namespace assay::cli {

/// `--op` and `--dtype`, which can be repeated or take lists with commas.
void add_filter_flags(CLI::App& command, std::vector<std::string>& ops, std::vector<DType>& dtypes);

/// A flag that takes a time such as 500ms, 30s, 5m or 1h.
void add_duration_flag(CLI::App& command, const std::string& name, std::optional<double>& seconds,
                       const std::string& description);

/// `--seed`, which is random unless given.
void add_seed_flag(CLI::App& command, std::uint64_t& seed);

/// `--kernel`, `--strict`, `--allow`, `--known`, `--timeout` and `--memory`.
void add_judging_flags(CLI::App& command, fuzz::JudgingOptions& options);

}  // namespace assay::cli
