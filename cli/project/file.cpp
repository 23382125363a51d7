#include "cli/project/file.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <set>

#include "cli/command_line.hpp"
#include "system/files.hpp"
#include "system/suggestions.hpp"
#include "system/toml.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kProjectVersion = 1;
constexpr const char* kPyprojectName = "pyproject.toml";

/// For a file that cannot be parsed. NUL is dropped too, so that UTF-16 is recognised.
bool mentions_our_table(const fs::path& pyproject) {
  std::ifstream file(pyproject);
  for (std::string line; std::getline(file, line);) {
    std::erase_if(line, [](unsigned char c) { return c <= ' ' || c > '~' || c == '"'; });
    for (const char* start : {"[tool.assay]", "[tool.assay.", "[[tool.assay", "tool.assay."}) {
      if (line.starts_with(start)) return true;
    }
  }
  return false;
}

/// A file that is broken must not stop a run, unless it was meant for assay.
bool has_our_table(const fs::path& pyproject) {
  std::error_code unreadable;
  if (!fs::is_regular_file(pyproject, unreadable)) return false;
  try {
    return parse_toml(read_text_file(pyproject))["tool"]["assay"].node() != nullptr;
  } catch (const std::runtime_error&) {
    return mentions_our_table(pyproject);
  }
}

std::optional<fs::path> nearest_project_file() {
  std::error_code unreadable;
  const fs::path start = fs::current_path(unreadable);
  for (fs::path folder = start; !folder.empty(); folder = folder.parent_path()) {
    // Anyone can leave a file in a folder such as /tmp, and its kernels would be run.
    const fs::perms sticky = fs::status(folder, unreadable).permissions() & fs::perms::sticky_bit;
    if (folder != start && sticky != fs::perms::none) break;
    if (const auto file = project_file_in(folder.lexically_relative(start))) return file;
    if (fs::exists(folder / ".git", unreadable) || !folder.has_relative_path()) break;
  }
  return std::nullopt;
}

class ProjectReader {
 public:
  ProjectReader(CLI::App& app, Project& project)
      : commands_(app.get_subcommands([](CLI::App* each) { return runs_kernels(*each); })),
        project_(project) {}

  void read(const std::string& text) {
    try {
      toml::table file = parse_toml(text);
      const toml::table& top = our_part(file);
      if (const toml::node* version = top.get("version")) visit(*version);
      check_format_version(top, kProjectVersion);
      read_table(top, project_.top, commands_, {"version", "kernels"});
      if (const toml::node* kernels = top.get("kernels")) read_kernels(*kernels);
    } catch (const toml::parse_error& error) {
      throw UsageError(project_.place(error.source().begin.line) +
                       std::string(error.description()));
    } catch (const UsageError& error) {
      throw UsageError((line_ > 0 ? project_.place(line_) : project_.file + ": ") + error.what());
    }
  }

 private:
  using Commands = std::vector<CLI::App*>;

  /// An error from now on is about this node.
  void visit(const toml::node& node) { line_ = node.source().begin.line; }

  const toml::table& table_at(const toml::node& node, const std::string& advice) {
    visit(node);
    if (!node.is_table()) throw UsageError(advice);
    return *node.as_table();
  }

  const toml::table& our_part(toml::table& file) {
    const toml::node* const part = file["tool"]["assay"].node();
    if (fs::path(project_.file).filename() == kPyprojectName) {
      if (part == nullptr) throw UsageError("it has no [tool.assay]");
      prefix_ = "tool.assay.";
      return table_at(*part, "tool.assay must be a table, which starts with [tool.assay]");
    }
    if (part == nullptr) return file;
    visit(*part);
    throw UsageError("only pyproject.toml has 'tool.assay' in the names of its tables. Remove it.");
  }

  std::string kernel_advice(std::string_view name) const {
    return fmt::format("a kernel starts with [{}kernels.{}], and has kernel = \"SPEC\" below that",
                       prefix_, name);
  }

  void read_kernels(const toml::node& kernels) {
    for (const auto& [name, node] : table_at(kernels, kernel_advice("NAME"))) {
      const toml::table& table = table_at(node, kernel_advice("NAME"));
      if (name.empty() || name.str().starts_with('-'))
        throw UsageError("a kernel's name cannot be empty or start with '-'");
      read_table(table, project_.kernels.emplace_back(std::string(name), line_), commands_, {});
    }
    std::ranges::stable_sort(project_.kernels, {}, &ProjectTable::line);
  }

  /// `others` are the keys that the caller reads.
  void read_table(const toml::table& table, ProjectTable& into, const Commands& commands,
                  std::set<std::string> others) {
    for (CLI::App* command : commands) {
      const std::string& name = command->get_name();
      others.insert(name);
      if (const toml::node* node = table.get(name)) {
        const auto advice = fmt::format("'{0}' must be a table, such as [{1}{0}]", name, prefix_);
        read_settings(table_at(*node, advice), into, into.for_command[name], {command}, {});
      }
    }
    read_settings(table, into, into.for_all, commands, others);
  }

  void read_settings(const toml::table& table, const ProjectTable& owner, Settings& into,
                     const Commands& commands, const std::set<std::string>& others) {
    for (const auto& [name, node] : table) {
      const std::string key(name);
      visit(node);
      if (others.contains(key)) continue;
      if (key == "env") {
        read_variables(node, into);
      } else if (!keys_of(commands).contains(key)) {
        throw UsageError(unknown_key_message(key, commands, others));
      } else if (key == "out" && !owner.name.empty()) {
        throw UsageError("all kernels share one report, so 'out' goes at the top of the file");
      } else if (key == "kernel" && node.is_table()) {
        throw UsageError("'kernel' is not a table. Did you mean 'kernels'?");
      } else {
        into.flags["--" + key] = read_setting(key, node, having(key, commands));
      }
    }
  }

  static std::set<std::string> keys_of(const Commands& commands) {
    std::set<std::string> keys;
    for (const CLI::App* command : commands) {
      for (const CLI::Option* option : command->get_options())
        keys.insert(option->get_single_name());
    }
    keys.erase("help");
    keys.erase("config");
    return keys;
  }

  static Commands having(const std::string& key, Commands commands) {
    std::erase_if(commands, [&](CLI::App* each) { return !keys_of({each}).contains(key); });
    return commands;
  }

  std::string unknown_key_message(const std::string& key, const Commands& commands,
                                  std::set<std::string> choices) const {
    std::vector<std::string> owners;
    for (const CLI::App* command : having(key, commands_)) owners.push_back(command->get_name());
    if (!owners.empty()) {
      return fmt::format("`assay {}` has no '{}'. That is a key of: {}.",
                         commands.front()->get_name(), key, fmt::join(owners, ", "));
    }
    if (key == "version") return "'version' goes at the top, before the first table";
    choices.merge(keys_of(commands));
    choices.insert("env");
    return unknown_name_message("key", key, {choices.begin(), choices.end()});
  }

  std::string text_of(std::string_view key, const toml::node& node) {
    visit(node);
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (node.is_floating_point()) return fmt::to_string(node.as_floating_point()->get());
    if (!node.is_string())
      throw UsageError(fmt::format("'{}' takes text in quotes, or a number", key));
    const std::string& text = node.as_string()->get();
    if (text.find('\0') != std::string::npos)
      throw UsageError(fmt::format("'{}' cannot hold the character NUL", key));
    return text;
  }

  /// One of `owners` must accept the value.
  Setting read_setting(const std::string& key, const toml::node& node, const Commands& owners) {
    const std::string flag = "--" + key;
    const CLI::Option& option = *owners.front()->get_option(flag);
    Setting setting{.line = line_};
    if (!takes_value(option)) {
      if (!node.is_boolean())
        throw UsageError(fmt::format("'{}' takes true or false, without quotes", key));
      if (node.as_boolean()->get()) setting.values = {"true"};
    } else if (!node.is_array()) {
      setting.values = {text_of(key, node)};
    } else if (is_repeatable(option)) {
      for (const toml::node& item : *node.as_array()) setting.values.push_back(text_of(key, item));
    } else {
      throw UsageError(fmt::format("'{}' takes one value, not a list", key));
    }
    line_ = setting.line;
    for (CLI::App* command : owners) {
      try {
        try_values(*command, flag, setting.values);
        break;
      } catch (const UsageError&) {
        if (command == owners.back()) throw;
      }
    }
    return setting;
  }

  void read_variables(const toml::node& node, Settings& into) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    for (const auto& [name, value] :
         table_at(node, "'env' must be a table, as in env = { NAME = \"value\" }")) {
      into.variables[std::string(name)] = text_of(name, value);
      if (name.empty() || !std::ranges::all_of(name.str(), is_plain)) {
        throw UsageError(fmt::format(
            "'{}' cannot name a variable. Use letters, digits and underscores.", name.str()));
      }
    }
  }

  Commands commands_;
  Project& project_;
  std::string prefix_;  ///< Of the names of tables.
  std::int64_t line_ = 0;
};

}  // namespace

std::string Project::place(std::int64_t line) const {
  return line > 0 ? fmt::format("{}:{}: ", file, line) : "";
}

CLI::Option* add_config_flag(CLI::App& command) {
  return command
      .add_option("--config",
                  "The file that names your kernels. By default the nearest assay.toml, or "
                  "pyproject.toml with [tool.assay]")
      ->type_name("FILE|none");
}

std::optional<fs::path> project_file_in(const fs::path& folder) {
  const fs::path own = (folder / kProjectFileName).lexically_normal();
  fs::path shared = (folder / kPyprojectName).lexically_normal();
  std::error_code unreadable;
  // A link that leads nowhere counts, so that it gives an error.
  const bool has_own = fs::exists(fs::symlink_status(own, unreadable));
  if (!has_our_table(shared)) return has_own ? std::optional(own) : std::nullopt;
  if (!has_own) return shared;
  throw UsageError(fmt::format("both {} and {} configure assay. Keep one, or choose with --config.",
                               own.string(), shared.string()));
}

std::optional<Project> load_project(CLI::App& app, const std::optional<std::string>& config) {
  if (config == "none") return std::nullopt;
  const std::optional<fs::path> path = config ? fs::path(*config) : nearest_project_file();
  if (!path) return std::nullopt;
  const std::string text = read_text_file(*path);
  Project project{.file = *path, .folder = fs::canonical(fs::absolute(*path).parent_path())};
  ProjectReader(app, project).read(text);
  return project;
}

}  // namespace assay::cli
