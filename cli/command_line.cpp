#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/registry.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {

CLI::App* find_command(CLI::App& app, const std::string& name) {
  CLI::App* const command = app.get_subcommand_no_throw(name);
  return command == nullptr || command->get_group().empty() ? nullptr : command;
}

bool runs_kernels(const CLI::App& command) {
  return command.get_option_no_throw("--config") != nullptr &&
         command.get_option_no_throw("--kernel") != nullptr;
}

bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

bool is_repeatable(const CLI::Option& option) { return option.get_items_expected_max() > 1; }

std::vector<std::string> value_forms(const CLI::Option& option) {
  return CLI::detail::split(option.get_type_name(), '|');
}

SortedWords sort_words(const CLI::App& command, std::span<const std::string> words) {
  SortedWords sorted;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) {
      sorted.positionals.push_back(*word);
      continue;
    }
    const std::string flag = word->substr(0, word->find('='));
    const CLI::Option* const option = command.get_option_no_throw(flag);
    if (option == nullptr) {
      sorted.unknown_flags.push_back(flag);
    } else if (word->size() > flag.size() + 1) {
      sorted.flags.push_back({option, word->substr(flag.size() + 1)});
    } else if (!takes_value(*option)) {
      sorted.flags.push_back({option, "true"});
    } else if (std::next(word) != words.end()) {
      sorted.flags.push_back({option, *++word});
    } else {
      sorted.lacks_value = option;
    }
  }
  return sorted;
}

void try_values(CLI::App& command, const std::string& flag,
                const std::vector<std::string>& values) {
  CLI::Option& option = *command.get_option(flag);
  const std::string type = option.get_type_name();
  if (values.empty()) return;
  if (flag == "--define" || type == "OP" || type == "ARGUMENT" || type == "TENSOR") return;
  if (type == "SPEC") {
    for (const std::string& spec : values) registry().backends.find(spec);
  }
  try {
    option.clear();
    option.add_result(values)->run_callback();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace assay::cli
