#include "cli/usage.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>

#include "cli/command_line.hpp"
#include "cli/output.hpp"
#include "reports/terminal.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

std::string see_help(const CLI::App& command) {
  return fmt::format("See `assay {}--help`.", command.get_parent() ? command.get_name() + " " : "");
}

std::vector<std::string> flags_of(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) flags.push_back(option->get_name());
  }
  return flags;
}

/// The visible subcommands that have `flag`. All have --help.
std::vector<std::string> commands_with(const CLI::App& app, const std::string& flag) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty() && std::ranges::count(flags_of(*command), flag) > 0) {
      names.push_back(command->get_name());
    }
  }
  return names;
}

std::string unknown_word_message(const CLI::App& app, const CLI::App& command,
                                 const std::string& word) {
  if (word.starts_with('-')) {
    return unknown_flag_message(app, command, word.substr(0, word.find('=')));
  }
  if (&command != &app) {
    return fmt::format("'{}' needs a flag before it{}. {}", word,
                       runs_kernels(command) ? ", or an assay.toml with a kernel of that name" : "",
                       see_help(command));
  }
  if (word == "help" || word == "version") {
    return fmt::format("unknown command '{0}'. Did you mean '--{0}'?", word);
  }
  return unknown_name_message("command", word, commands_with(app, "--help"));
}

const CLI::App& chosen_command(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : *app.get_subcommands().front();
}

/// CLI11 would only say that the word was not expected.
void reject_unknown_words(const CLI::App& app) {
  for (const CLI::App* command : {&app, &chosen_command(app)}) {
    if (command->remaining().empty()) continue;
    throw UsageError(unknown_word_message(app, *command, command->remaining().front()));
  }
}

/// CLI11 would let `--out --strict` name a folder, and the run would not be strict.
void refuse_flags_as_values(CLI::App& command) {
  const auto check = [flags = flags_of(command)](const std::string& value) {
    return std::ranges::count(flags, value) > 0 ? "its value is missing before " + value : "";
  };
  for (CLI::Option* option : command.get_options()) option->check(check);
}

}  // namespace

std::string unknown_flag_message(const CLI::App& app, const CLI::App& command,
                                 const std::string& flag) {
  const std::vector<std::string> owners = commands_with(app, flag);
  if (owners.empty()) return unknown_name_message("flag", flag, flags_of(command));
  if (&command == &app) {
    return fmt::format("{} goes after a command: {}.", flag, fmt::join(owners, ", "));
  }
  return fmt::format("`assay {}` has no {}. That is a flag of: {}.", command.get_name(), flag,
                     fmt::join(owners, ", "));
}

void lay_out_help(CLI::App& app) {
  constexpr std::size_t kNameColumns = 26, kNarrowest = 50, kWidest = 100, kInPipe = 80;
  const std::size_t width =
      std::clamp(reports::columns_of(stdout).value_or(kInPipe), kNarrowest, kWidest);
  CLI::FormatterBase& formatter = *app.get_formatter();
  formatter.column_width(kNameColumns);
  formatter.long_option_alignment_ratio(0.25F);
  formatter.right_column_width(width - kNameColumns - 1);
  formatter.description_paragraph_width(width - 1);
  // An example must stay on one line, to be copied.
  formatter.enable_footer_formatting(false);
}

void add_examples(CLI::App& command, std::initializer_list<std::string_view> examples) {
  command.footer(
      fmt::format("Example{}:\n  {}", examples.size() > 1 ? "s" : "", fmt::join(examples, "\n  ")));
}

const CLI::App* parse_command_line(CLI::App& app, int argc, char** argv) {
  for (CLI::App* command : app.get_subcommands({})) refuse_flags_as_values(*command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    // A required flag that is missing may only have been mistyped.
    if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr) reject_unknown_words(app);
    throw UsageError(fmt::format("{}. {}", error.what(), see_help(chosen_command(app))));
  }
  reject_unknown_words(app);
  return &chosen_command(app);
}

}  // namespace assay::cli
