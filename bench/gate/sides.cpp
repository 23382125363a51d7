#include "bench/gate/sides.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "system/command.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

constexpr std::string_view kGitPrefix = "git:";

bool has_relative_path(std::string_view spec, const BackendSet& backends) {
  const Backend* const backend = backends.try_find(spec);
  return backend != nullptr && backend->takes_path && spec.find(":/") != spec.find(':');
}

/// The file that a SPEC names by a relative path, if it is in the current folder.
std::optional<std::string> file_of(const std::string& spec) {
  std::string path = spec.substr(spec.find(':') + 1);
  std::error_code unreadable;
  while (path != spec && !path.starts_with('/')) {
    if (std::filesystem::is_regular_file(path, unreadable)) return path;
    if (path.rfind(':') == std::string::npos) break;
    path.resize(path.rfind(':'));
  }
  return std::nullopt;
}

}  // namespace

Sides::Sides(const GateOptions& options) : candidate_setup_(options.bench.worker) {
  const bool is_git = options.baseline.starts_with(kGitPrefix);
  if (!is_git && !options.build_command.empty())
    throw UsageError("--build needs --baseline git:REF.");
  if (options.stored) {
    candidate_setup_.kernels.push_back(speedup_reference_for(1));
    candidate_setup_.gpu_peers = options.bench.registry->backends.gpu_peers;
    return;
  }
  baseline_setup_ = candidate_setup_;
  if (is_git) {
    build(options);
  } else {
    baseline_setup_->kernels = {options.baseline};
    const Backend* const backend = options.bench.registry->backends.try_find(options.baseline);
    if (backend != nullptr && backend->runs_references)
      ops_to_compare_ = &options.bench.registry->ops;
  }
}

void Sides::build(const GateOptions& options) {
  checkout_.emplace(options.baseline.substr(kGitPrefix.size()));
  baseline_setup_->folder = checkout_->folder();
  for (std::string& file : baseline_setup_->known_files) {
    if (file != "none") file = std::filesystem::absolute(file);
  }
  // Both sides are held to today's definitions.
  for (std::string& file : baseline_setup_->kernel_options.definitions)
    file = std::filesystem::absolute(file);
  // A Python environment is seldom committed, so the baseline uses the candidate's.
  if (std::string& python = baseline_setup_->kernel_options.python;
      !python.empty() && access(python.c_str(), F_OK) == 0) {
    python = std::filesystem::absolute(python);
  }

  std::string command = options.build_command, folder = checkout_->folder();
  const bool is_assay = access((checkout_->root() + "/core/include/assay").c_str(), F_OK) == 0;
  if (command.empty() && is_assay) {
    command = "scripts/build release assay";
    folder = checkout_->root();
    baseline_setup_->program = folder + "/build/release/bin/assay";
  } else {
    for (const std::string& spec : candidate_setup_.kernels) {
      if (has_relative_path(spec, options.bench.registry->backends)) continue;
      throw UsageError("the kernel '" + spec + "' would be the same code on both sides. Name one " +
                       "by its path from this folder, as in --kernel plugin:build/libmine.so.");
    }
  }
  if (!command.empty()) {
    std::fprintf(stderr, "assay: building %s\n", checkout_->commit().c_str());
    if (!run_command({"/bin/sh", "-c", command}, folder, true).succeeded) {
      throw UsageError("could not build " + options.baseline + " with `" + command +
                       "`. Its messages are above.");
    }
  }
  // A kernel whose file the baseline lacks is new. But with no build, a missing library more likely
  // means that --build was forgotten.
  std::erase_if(baseline_setup_->kernels, [&](const std::string& spec) {
    const std::optional<std::string> file = file_of(spec);
    if (file && (file->ends_with(".py") || !command.empty()) &&
        access((checkout_->folder() + "/" + *file).c_str(), F_OK) != 0)
      new_specs_.insert(spec);
    return is_new(spec);
  });
}

bool Sides::is_new(const std::string& spec) const {
  // The SPEC of a library stands for each kernel in it.
  return std::ranges::any_of(
      new_specs_, [&](const std::string& each) { return (spec + ":").starts_with(each + ":"); });
}

bool Sides::drop_new_function(std::string_view error) {
  const auto is_missing = [&](const std::string& spec) {
    return error.starts_with(spec + ": unknown function ") && new_specs_.insert(spec).second;
  };
  return checkout_ && std::erase_if(baseline_setup_->kernels, is_missing) > 0;
}

void Sides::check_baselines_code() {
  // Another commit's assay has its kernels built in.
  if (!checkout_ || baseline_setup_->program != candidate_setup_.program || !baseline().alive())
    return;
  const auto is_below = [](const std::string& path, const std::string& folder) {
    return (path + "/").starts_with(std::filesystem::weakly_canonical(folder).string() + "/");
  };
  for (const std::string& file : baseline().ask({.action = "code"}).files) {
    if (!is_below(file, checkout_->users_root()) || is_below(file, checkout_->root())) continue;
    throw UsageError("the baseline has loaded " + file +
                     " from today's working tree, so both sides would time the same code. "
                     "Import it by a path from the kernel's own file, or set PYTHONPATH to a "
                     "relative one, such as src. "
                     "A library should find others through $ORIGIN.");
  }
}

void Sides::compare_ops_of_candidate() {
  const OpSet& ops = *std::exchange(ops_to_compare_, nullptr);
  candidate_.emplace(candidate_setup_).wait_until_started();
  for (const KernelInfo& kernel : candidate_->kernels()) {
    std::ranges::copy_if(kernel.ops,
                         std::back_inserter(baseline_setup_->kernel_options.compared_ops),
                         [&](const std::string& op) { return ops.find(op).has_catalogue_entry(); });
  }
  baseline_.emplace(*baseline_setup_);
}

void Sides::launch() {
  baseline_.reset();
  // Alternate, so that the start order favours neither side.
  baseline_starts_first_ = !baseline_starts_first_;
  if (ops_to_compare_ != nullptr) {
    compare_ops_of_candidate();
  } else {
    if (baseline_setup_ && baseline_starts_first_) baseline_.emplace(*baseline_setup_);
    candidate_.emplace(candidate_setup_);
    if (baseline_setup_ && !baseline_starts_first_) baseline_.emplace(*baseline_setup_);
    candidate_->wait_until_started();
  }
  if (!baseline_) return;
  try {
    baseline_->wait_until_started();
  } catch (const UsageError& error) {
    if (drop_new_function(error.what())) return launch();
    throw UsageError(std::string("the baseline: ") + error.what() +
                     (checkout_ ? "\nIt runs in a fresh checkout, which holds only committed files "
                                  "and what --build CMD makes."
                                : "\n--baseline takes a kernel SPEC, git:REF or a report.json."));
  }
}

}  // namespace assay::bench
