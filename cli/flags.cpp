#include "cli/flags.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <bit>
#include <charconv>
#include <map>
#include <random>

#include "cli/project/file.hpp"
#include "cli/registry.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/op.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

using Strings = std::vector<std::string>;

/// A positive number times the factor of the unit that follows it.
double parse_quantity(const std::string& flag, const std::string& text,
                      const std::map<std::string, double, std::less<>>& units, double most,
                      std::string_view examples) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(std::string_view(end, text.data() + text.size()));
  if (error != std::errc() || unit == units.end() ||
      !(number > 0 && number * unit->second <= most)) {
    throw UsageError(fmt::format("{} cannot be '{}'. Give {}.", flag, text, examples));
  }
  return number * unit->second;
}

void allow(const std::string& name, Allowances& allowances) {
  std::vector<std::string> names;
  for (const NamedAllowance& each : kNamedAllowances) {
    if (each.name == name) return void(allowances.*each.flag = true);
    names.emplace_back(each.name);
  }
  throw UsageError(unknown_name_message("allowance", name, names));
}

double parse_tolerance(const std::string& flag, const std::string& text) {
  double number = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr == end && number >= 0 && std::isfinite(number))
    return number;
  throw UsageError(
      fmt::format("{} cannot be '{}'. Give a number of at least 0, such as 1e-3.", flag, text));
}

SpecialValues parse_special_values(const std::string& name) {
  const auto* const found = std::ranges::find(kSpecialValuesNames, name);
  if (found != kSpecialValuesNames.end())
    return static_cast<SpecialValues>(found - kSpecialValuesNames.begin());
  throw UsageError(unknown_name_message("value of --special-values", name,
                                        {kSpecialValuesNames.begin(), kSpecialValuesNames.end()}));
}

void add_allowance_flags(CLI::App& command, Allowances& allowances) {
  command.add_flag("--strict", allowances.strict, "Hold long sums to the error of a blocked sum");
  add_list_flag(command, "--allow", "WHAT",
                "ftz, signed-zero, tf32, fast-math, rounded-operands or logsumexp; repeatable",
                [&allowances](const std::string& name) { allow(name, allowances); })
      ->delimiter(',');
  const auto add_tolerance = [&](const std::string& flag, double& value,
                                 const std::string& description) {
    const auto take = [flag, &value](const std::string& text) {
      value = parse_tolerance(flag, text);
    };
    command.add_option_function<std::string>(flag, take, description)->type_name("X");
  };
  add_tolerance("--rtol", allowances.rtol, "Add this share of the true value to every bound");
  add_tolerance("--atol", allowances.atol, "Add this to every bound");
  command
      .add_option_function<std::string>(
          "--special-values",
          [&allowances](const std::string& name) {
            allowances.special_values = parse_special_values(name);
          },
          "What a wrong value does if an input is NaN, infinite, huge or tiny. By default warn for "
          "declared ops, and fail for others")
      ->type_name("fail|warn|skip");
}

}  // namespace

CLI::Option* add_list_flag(CLI::App& command, const std::string& name, const std::string& type,
                           const std::string& description,
                           const std::function<void(const std::string&)>& take) {
  const auto take_all = [take](const Strings& values) { std::ranges::for_each(values, take); };
  return command.add_option_function<Strings>(name, take_all, description)
      ->type_name(type)
      ->allow_extra_args(false);
}

void add_filter_flags(CLI::App& command, Strings& ops, std::vector<DType>& dtypes,
                      KernelOptions& kernel_options) {
  add_list_flag(command, "--op", "OP", "Only this op; repeatable. `assay list` shows them",
                [&](const std::string& name) {
                  ops.push_back(registry().ops.find(name).name);
                  kernel_options.ops = ops;
                })
      ->delimiter(',');
  add_list_flag(command, "--dtype", "DTYPE", "Only this dtype, such as f32 or bf16; repeatable",
                [&](const std::string& name) {
                  dtypes.push_back(find_dtype(name));
                  kernel_options.narrowing.dtypes = dtypes;
                })
      ->delimiter(',');
}

void add_project_flags(CLI::App& command) {
  add_config_flag(command);
  command.usage(
      fmt::format("assay {} [NAME...] [OPTIONS]\n\nEach NAME is a kernel of assay.toml. By default "
                  "all are run.",
                  command.get_name()));
}

void add_duration_flag(CLI::App& command, const std::string& name, std::optional<double>& seconds,
                       const std::string& description) {
  const auto take = [name, &seconds](const std::string& text) {
    constexpr double kYear = 365 * 86400.0;
    seconds = parse_quantity(name, text,
                             {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}},
                             kYear, "a positive time such as 500ms, 30s, 5m or 1h");
  };
  command.add_option_function<std::string>(name, take, description)->type_name("TIME");
}

void take_count(CLI::Option* option, std::int64_t least, std::int64_t most) {
  // CLI11 would read 010 as octal.
  option->transform([](std::string text) {
    while (text.size() > 1 && text[0] == '0' &&
           std::isdigit(static_cast<unsigned char>(text[1])) != 0)
      text.erase(0, 1);
    return text;
  });
  option->type_name("N")->check([=](const std::string& text) {
    if (CLI::Range(least, most)(text).empty()) return std::string();
    const bool is_round = most > 1 << 16 && std::has_single_bit<std::uint64_t>(most);
    return fmt::format("'{}' is not a whole number from {} to {}", text, least,
                       is_round ? fmt::format("2^{}", std::countr_zero<std::uint64_t>(most))
                                : std::to_string(most));
  });
}

void add_min_judged_flag(CLI::App& command, double& share) {
  const auto take = [&share](const std::string& text) {
    double percent = -1;
    const std::string_view unit =
        std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
    // A bare 0.5 could mean a half, or half a percent.
    const bool is_clear = unit == "%" || (unit.empty() && (percent == 0 || percent > 1));
    if (!is_clear || !(percent >= 0 && percent <= 100)) {
      throw UsageError(
          fmt::format("--min-judged cannot be '{}'. Give a percentage from 0% to 100%.", text));
    }
    share = percent / 100;
  };
  command
      .add_option_function<std::string>(
          "--min-judged", take,
          "The share of a kernel's cases that must get a real verdict. By default 10%")
      ->type_name("PERCENT");
}

void add_bit_flags(CLI::App& command, fuzz::BitChecks& checks) {
  command.add_flag("--deterministic", checks.deterministic, "Require the same bits on every run");
  command.add_flag("--batch-invariant", checks.batch_invariant,
                   "Require the same bits for a row, whatever else is in its batch");
}

void add_seed_flag(CLI::App& command, std::uint64_t& seed) {
  seed = std::random_device()();
  const auto take = [&seed](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw UsageError(
          fmt::format("--seed cannot be '{}'. Give a whole number from 0 to 2^64 - 1.", text));
    }
  };
  command.add_option_function<std::string>("--seed", take, "Fixes the cases. Random by default")
      ->type_name("N");
}

void add_flags_to_report(const CLI::App& command, Report& report) {
  report.warnings = definition_warnings();
  for (const auto& [flag, value] :
       {std::pair("--rtol", &report.rtol), std::pair("--atol", &report.atol)}) {
    const CLI::Option* const option = command.get_option_no_throw(flag);
    if (option != nullptr && !option->empty())
      *value = parse_tolerance(flag, option->as<std::string>());
  }
}

void add_judging_flags(CLI::App& command, fuzz::JudgingOptions& options) {
  options.registry = &registry();
  options.program = program_name();
  add_list_flag(
      command, "--kernel", "SPEC",
      "A kernel to check; repeatable. `assay list` shows the forms. By default reference, "
      "cpu:all, and cuda or, without a GPU, cuda-sim",
      [&options](const std::string& spec) { options.kernels.push_back(spec); });
  add_definition_flags(command, options.kernel_options);
  command.add_option("--where", options.where, "Only cases that meet this, such as 'd % 8 == 0'")
      ->type_name("EXPR");
  add_allowance_flags(command, options.allowances);
  add_list_flag(command, "--known", "FILE|none",
                "A list of accepted failures; repeatable. none drops the shipped list for libtorch",
                [&options](const std::string& file) { options.known_files.push_back(file); });
  add_duration_flag(command, "--timeout", options.timeout,
                    "After this a call is a hang. By default 3s, and more for large cases");
  const auto take_memory = [&options](const std::string& text) {
    options.memory_budget =
        static_cast<std::int64_t>(parse_quantity("--memory", text,
                                                 {{"M", 0x1p20},
                                                  {"MB", 0x1p20},
                                                  {"MiB", 0x1p20},
                                                  {"G", 0x1p30},
                                                  {"GB", 0x1p30},
                                                  {"GiB", 0x1p30}},
                                                 0x1p50, "a size such as 512MiB or 16GiB"));
  };
  command
      .add_option_function<std::string>(
          "--memory", take_memory,
          "Cases that need more are skipped. By default 16GiB or what is free")
      ->type_name("SIZE");
  add_kernel_flags(command, options.kernel_options);
}

}  // namespace assay::cli
