#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstring>
#include <set>
#include <sstream>

#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/project/file.hpp"
#include "cli/registry.hpp"
#include "cli/usage.hpp"
#include "system/toml.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExampleFile = "example_kernel.py";
constexpr std::string_view kExampleKernel =
    R"("""A first kernel for `assay check`. Replace it with yours."""

import torch


# It has the name and the arguments of an op that assay ships. `assay list` shows them all.
def softmax(self: torch.Tensor, dim: int) -> torch.Tensor:
    if self.numel() == 0:
        return torch.empty_like(self)
    # To see a failure, remove the subtraction.
    shifted = self - self.amax(dim, keepdim=True)
    return shifted.exp() / shifted.exp().sum(dim, keepdim=True)
)";

constexpr std::string_view kProjectOpening =
    R"(# `assay check` runs every kernel below, and `assay check NAME` runs one.
# The keys are the flags that `assay COMMAND --help` shows. Paths start in this file's folder.
version = 1

[check]
time = "10s"

[gate]
baseline = "git:main"
)";

struct InitFlags {
  std::vector<std::string> kernels;
  std::vector<std::string> ops;
  std::vector<DType> dtypes;
  KernelOptions options;
};

/// Nothing if there is no value.
std::string toml_line(std::string_view key, const std::vector<std::string>& values) {
  std::vector<std::string> texts;
  for (const std::string& value : values) {
    const toml::value<std::string> node(value);
    std::ostringstream text;
    text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
    texts.push_back(text.str());
  }
  if (texts.size() > 1) return fmt::format("{} = [{}]\n", key, fmt::join(texts, ", "));
  return texts.empty() ? "" : fmt::format("{} = {}\n", key, texts.front());
}

/// The function, the op or the library that ends a SPEC, as a bare key that is not yet taken.
std::string table_name_for(const std::string& spec, std::set<std::string>& taken) {
  const fs::path last = spec.substr(spec.rfind(':') + 1);
  std::string stem = last.extension() == ".so" ? last.stem() : last.filename();
  std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  std::string name = stem;
  for (int number = 2; name.empty() || !taken.insert(name).second; ++number)
    name = fmt::format("{}_{}", stem, number);
  return name;
}

void check_kernel_file(const std::string& spec) {
  if (!registry().backends.find(spec).takes_path) return;
  // A library may not be built yet.
  if (!spec.starts_with("python:")) return;
  const std::string target = spec.substr(spec.find(':') + 1);
  std::error_code unreadable;
  if (target.find(':') != std::string::npos &&
      fs::is_regular_file(target.substr(0, target.rfind(':')), unreadable)) {
    return;
  }
  throw UsageError(
      fmt::format("'{}' must be python:FILE.py:function, with a file that exists.", spec));
}

std::string project_text(const InitFlags& flags) {
  std::vector<std::string> dtypes, python;
  for (const DType dtype : flags.dtypes) dtypes.emplace_back(name_of(dtype));
  if (!flags.options.python.empty()) python = {flags.options.python};
  std::string text(kProjectOpening);
  std::set<std::string> names;
  for (const std::string& spec : flags.kernels) {
    text += fmt::format("\n[kernels.{}]\n", table_name_for(spec, names)) +
            toml_line("kernel", {spec}) + toml_line("define", flags.options.definitions) +
            toml_line("op", flags.ops) + toml_line("dtype", dtypes) + toml_line("python", python);
  }
  return text;
}

/// Writes all the files or none, and replaces nothing.
void create_files(const std::vector<std::pair<std::string, std::string>>& files) {
  std::vector<std::string> created;
  for (const auto& [name, text] : files) {
    if (std::FILE* const file = std::fopen(name.c_str(), "wx")) {
      created.push_back(name);
      const bool is_written = std::fputs(text.c_str(), file) != EOF;
      if (std::fclose(file) == 0 && is_written) continue;
    }
    const std::string cause = std::strerror(errno);
    for (const std::string& each : created) std::remove(each.c_str());
    throw UsageError(fmt::format("cannot create {}: {}. Nothing was changed.", name, cause));
  }
  print(fmt::format("Wrote {}. Now run `assay check`.\n", fmt::join(created, " and ")));
}

int run_init(InitFlags flags) {
  if (const auto file = project_file_in(".")) {
    throw UsageError(file->string() + " configures assay already. Add your kernel to that file.");
  }
  std::ranges::for_each(flags.kernels, check_kernel_file);
  std::vector<std::pair<std::string, std::string>> files;
  if (flags.kernels.empty()) {
    if (!flags.options.definitions.empty() || !flags.ops.empty() || !flags.dtypes.empty()) {
      throw UsageError(
          "--define, --op and --dtype describe your kernel. Name it too, as in --kernel "
          "python:mine.py:function.");
    }
    files.emplace_back(kExampleFile, kExampleKernel);
    flags.kernels = {fmt::format("python:{}:softmax", kExampleFile)};
    flags.dtypes = {DType::F32};
  }
  files.emplace_back(kProjectFileName, project_text(flags));
  create_files(files);
  return 0;
}

}  // namespace

Action define_init(CLI::App& command) {
  const auto flags = std::make_shared<InitFlags>();
  add_examples(command, {"assay init --kernel python:mine.py:softmax --dtype f32"});
  add_list_flag(command, "--kernel", "SPEC",
                "A kernel of yours; repeatable. By default an example is written",
                [&kernels = flags->kernels](const std::string& spec) { kernels.push_back(spec); });
  add_definition_flags(command, flags->options);
  add_filter_flags(command, flags->ops, flags->dtypes, flags->options);
  return [flags](Report& /*report*/) { return run_init(*flags); };
}

}  // namespace assay::cli
