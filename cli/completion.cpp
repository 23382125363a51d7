#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <map>

#include "assay/cpu.hpp"
#include "cli/command_line.hpp"
#include "cli/output.hpp"
#include "cli/project/file.hpp"
#include "cli/registry.hpp"
#include "cli/usage.hpp"
#include "harness/op/op.hpp"
#include "reports/text/printable.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

// The scripts only ask the program. `assay complete WORD...` gets the words up to the cursor. It
// prints "files" if the shell should offer files too, and otherwise an empty line. Each further
// line has a choice for the last word, a tab, and the choice's meaning.
namespace assay::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBashScript = R"script(_assay() {
  local words last head='' files choice
  # COMP_WORDS is also split at : and =. The x keeps a last word that is still empty.
  # shellcheck disable=SC2162 # Backslashes are to be read as the shell reads them.
  read -a words <<<"${COMP_LINE:0:COMP_POINT}x"
  last=${words[-1]%x}
  words[-1]=$last
  # Bash replaces only what follows the last of those characters.
  [[ $last =~ ^.*[${COMP_WORDBREAKS//[^:=]/}' '] && ${BASH_REMATCH[0]} != *' ' ]] && head=${BASH_REMATCH[0]}
  COMPREPLY=()
  {
    read -r files
    while IFS=$'\t' read -r choice _; do
      [[ $choice == *[:/] ]] && compopt -o nospace
      printf -v choice %q "${choice#"$head"}"
      COMPREPLY+=("${choice//\\,/,}")
    done
  } < <("${words[0]/#\~/$HOME}" complete "${words[@]:1}" 2>/dev/null)
  [[ $files ]] && compopt -o default
  return 0
}
complete -F _assay assay
)script";

constexpr std::string_view kZshScript = R"script(#compdef assay
_assay() {
  local -a lines whole partial
  local line choice
  lines=("${(@f)$(${~words[1]} complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  for line in "${(@)lines[2,-1]}"; do
    choice=${line%%$'\t'*}
    if [[ $choice == *[:/] ]]; then
      partial+=("$choice")
    else
      whole+=("${choice//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
    fi
  done
  _describe assay whole
  compadd -S '' -a partial
  if [[ -n $lines[1] ]]; then
    compset -P '--*='
    _files
  fi
  (( compstate[nmatches] ))
}
if [[ $funcstack[1] == _assay ]]; then _assay; else compdef _assay assay; fi
)script";

constexpr std::string_view kFishScript = R"script(function __assay_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l last (commandline --current-token --cut-at-cursor | string unescape)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    set -l lines ($program complete $words[2..] "$last" 2>/dev/null)
    string join \n -- $lines[2..]
    test -n "$lines[1]"; or return 0
    set -l flag (string match --regex '^--[^=]*=' -- "$last")
    set -l path (string replace --regex '^--[^=]*=' '' -- "$last")
    string join \n -- "$flag"(__fish_complete_path "$path")
end
complete --command assay --no-files --arguments '(__assay_complete)'
)script";

/// The choices for one word.
class Completer {
 public:
  Completer(CLI::App& app, std::string word) : app_(app), word_(std::move(word)) {}

  std::string lines_after(std::span<const std::string> earlier) {
    if (earlier.empty()) {
      for (const CLI::App* command : app_.get_subcommands({})) {
        if (!command->get_group().empty()) offer(command->get_name(), command->get_description());
      }
      // The command that pip installs sets this variable, and runs `fetch` itself.
      if (std::getenv("ASSAY_PYTHON") != nullptr) offer("fetch", "Fetch LibTorch now");
      if (word_.starts_with('-')) offer_flags(app_);
    } else if (const CLI::App* const command = find_command(app_, earlier.front())) {
      offer_for(*command, sort_words(*command, earlier.subspan(1)));
    }
    std::string lines = wants_files_ ? "files\n" : "\n";
    for (const auto& [choice, meaning] : choices_)
      lines += fmt::format("{}{}\t{}\n", kept_, choice, reports::printable(meaning));
    return lines;
  }

 private:
  void offer(std::string_view choice, std::string_view meaning = "") {
    if (choice.starts_with(word_) && reports::printable(choice) == choice)
      choices_.emplace(choice, meaning);
  }

  /// From now on, choices are for what follows the word's first `count` characters.
  void keep(std::size_t count) {
    kept_ += word_.substr(0, count);
    word_.erase(0, count);
  }

  void offer_for(const CLI::App& command, const SortedWords& given) {
    if (given.lacks_value != nullptr) return offer_values(*given.lacks_value);
    if (const std::size_t sign = word_.find('='); word_.starts_with("--") && sign < word_.size()) {
      const CLI::Option* const option = command.get_option_no_throw(word_.substr(0, sign));
      keep(sign + 1);
      if (option != nullptr) offer_values(*option);
      return;
    }
    if (!word_.starts_with('-')) {
      if (runs_kernels(command)) offer_kernel_names(given);
      for (const CLI::Option* option : command.get_options()) {
        if (option->get_positional()) offer_values(*option);
      }
    }
    if (choices_.empty() && !wants_files_) offer_flags(command);
  }

  void offer_flags(const CLI::App& command) {
    for (const CLI::Option* option : command.get_options()) {
      const std::string& meaning = option->get_description();
      if (option->nonpositional() && !option->get_group().empty())
        offer(option->get_name(), meaning.substr(0, meaning.find(". ")));
    }
  }

  void offer_kernel_names(const SortedWords& given) {
    std::optional<std::string> config;
    for (const auto& [option, value] : given.flags) {
      if (option->get_name() == "--config") config = value;
    }
    std::optional<Project> project;
    try {
      project = load_project(app_, config);
    } catch (const UsageError&) {
      return;  // The command itself will say what is wrong with the file.
    }
    if (!project) return;
    for (const ProjectTable& kernel : project->kernels) {
      if (std::ranges::count(given.positionals, kernel.name) == 0) offer(kernel.name);
    }
  }

  void offer_values(const CLI::Option& option) {
    if (option.get_delimiter() == ',') keep(word_.rfind(',') + 1);
    if (option.get_name() == "--allow") {
      for (const NamedAllowance& each : kNamedAllowances) offer(each.name);
    } else if (option.get_name() == "--supports") {
      for (const std::string& name : names_of(Claims{true, true, true})) offer(name);
    }
    for (const std::string& form : value_forms(option)) offer_form(form);
  }

  void offer_form(const std::string& form) {
    const auto is_capital = [](unsigned char c) { return std::isupper(c) != 0; };
    const auto placeholder = std::ranges::find_if(form, is_capital);
    if (placeholder != form.begin()) {
      offer(std::string(form.begin(), placeholder));
    } else if (form == "SPEC") {
      offer_specs();
    } else if (form == "DTYPE") {
      for (const DTypeNames& names : kDTypeNames) offer(names.name);
    } else if (form == "OP") {
      for (const Op* op : registry().ops.all()) offer(op->name);
    } else if (form == "ARGUMENT" || form == "TENSOR") {
      offer_arguments(form == "TENSOR");
    } else if (form == "FILE" || form == "DIR" || form == "PATH" || form == "REPORT.json") {
      wants_files_ = true;
    }
  }

  void offer_arguments(bool tensors_only) {
    for (const Op* op : registry().ops.all()) {
      for (const Parameter& parameter : op->parameters) {
        if (parameter.is_optional() && (parameter.is_tensor() || !tensors_only))
          offer(parameter.name);
      }
    }
  }

  void offer_specs() {
    for (const Backend& backend : registry().backends.all()) {
      const std::string scheme(backend.syntax.substr(0, backend.syntax.find(':') + 1));
      if (backend.takes_path && word_.starts_with(scheme)) {
        offer_kernel_files(scheme, backend.syntax);
      } else if (backend.takes_path) {
        offer(scheme, backend.meaning);
      } else if (backend.syntax.ends_with("TARGET")) {
        offer(scheme + "all");
        for (const std::string& target : cpu::targets()) offer(scheme + target);
      } else {
        offer(backend.syntax, backend.meaning);
      }
    }
  }

  /// `syntax` is like "python:FILE.py:function".
  void offer_kernel_files(const std::string& scheme, std::string_view syntax) {
    const std::string target = word_.substr(scheme.size());
    const std::string_view extension = syntax.substr(syntax.find('.'), 3);
    if (const std::size_t colon = target.find(".py:"); colon != std::string::npos) {
      const std::string file = target.substr(0, colon + 3);
      std::ifstream source(file);
      for (std::string line; std::getline(source, line);) {
        if (line.starts_with("def "))
          offer(fmt::format("{}{}:{}", scheme, file, line.substr(4, line.find_first_of("([") - 4)));
      }
      return;
    }
    const std::string folder = target.substr(0, target.rfind('/') + 1);
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder + ".", unreadable)) {
      const std::string name = entry.path().filename();
      if (name.starts_with('.') || name == "__pycache__") continue;
      if (entry.is_directory(unreadable)) {
        offer(fmt::format("{}{}{}/", scheme, folder, name));
      } else if (name.ends_with(extension)) {
        offer(
            fmt::format("{}{}{}{}", scheme, folder, name, syntax.ends_with(extension) ? "" : ":"));
      }
    }
  }

  CLI::App& app_;
  std::string word_;
  std::string kept_;
  std::map<std::string, std::string> choices_;
  bool wants_files_ = false;
};

}  // namespace

Action define_completion(CLI::App& command) {
  const auto shell = std::make_shared<std::string>();
  add_examples(command, {"assay completion bash"});
  command.add_option("SHELL", *shell, "The shell that will read the script")
      ->type_name("bash|zsh|fish")
      ->required();
  return [shell](Report& /*report*/) {
    const std::map<std::string, std::string_view> scripts{
        {"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}};
    if (!scripts.contains(*shell))
      throw UsageError(unknown_name_message("shell", *shell, {"bash", "zsh", "fish"}));
    print(std::string(scripts.at(*shell)));
    return 0;
  };
}

void print_completions(CLI::App& app, std::span<const std::string> words) {
  if (!words.empty())
    print(Completer(app, words.back()).lines_after(words.first(words.size() - 1)));
}

}  // namespace assay::cli
