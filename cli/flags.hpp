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

inline constexpr std::int64_t kMostCases = std::int64_t{1} << 50;

/// A flag that can be repeated, with each value passed to `take`.
CLI::Option* add_list_flag(CLI::App& command, const std::string& name, const std::string& type,
                           const std::string& description,
                           const std::function<void(const std::string&)>& take);

/// `--op` and `--dtype`, which can be repeated or take lists with commas. They also say what a
/// torch or Python kernel implements.
void add_filter_flags(CLI::App& command, std::vector<std::string>& ops, std::vector<DType>& dtypes,
                      KernelOptions& kernel_options);

/// `--arrays`, `--grad`, and the flags that narrow a torch or Python kernel's cases.
void add_kernel_flags(CLI::App& command, KernelOptions& options);

/// `--define` and `--python`. The files are loaded before any other flag's value is read.
void add_definition_flags(CLI::App& command, KernelOptions& options);

/// Records `--rtol`, `--atol` and the warnings of `--define`, once the command line is parsed.
void add_flags_to_report(const CLI::App& command, Report& report);

/// `--config`, for a command that runs the kernels of a project file.
void add_project_flags(CLI::App& command);

/// A flag that takes a time such as 500ms, 30s, 5m or 1h.
void add_duration_flag(CLI::App& command, const std::string& name, std::optional<double>& seconds,
                       const std::string& description);

/// Limits `option` to whole numbers in a range.
void take_count(CLI::Option* option, std::int64_t least, std::int64_t most);

/// `--min-judged`.
void add_min_judged_flag(CLI::App& command, double& share);

/// `--seed`, which is random unless given.
void add_seed_flag(CLI::App& command, std::uint64_t& seed);

/// `--kernel`, `--strict`, `--allow`, `--known`, `--timeout`, `--memory` and the kernel flags.
void add_judging_flags(CLI::App& command, fuzz::JudgingOptions& options);

/// `--cases`, `--seed`, `--min-judged`, `--tier`, `--jobs` and `--shard`.
void add_search_flags(CLI::App& command, fuzz::FuzzOptions& options);

/// --deterministic and --batch-invariant.
void add_bit_flags(CLI::App& command, fuzz::BitChecks& checks);

}  // namespace assay::cli
