#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "assay/cpu.hpp"
#include "bench/suite.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/project/plan.hpp"
#include "cli/registry.hpp"
#include "cli/usage.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/op/op.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"

namespace assay::cli {
namespace {

using Listing = nlohmann::ordered_json;

/// It rises only when a field is removed or changes its meaning.
constexpr int kListingVersion = 1;

Listing listed_ops() {
  Listing ops = Listing::array();
  for (const Op* op : registry().ops.all()) {
    std::vector<std::string_view> dtypes;
    for (const DType dtype : op->dtypes) dtypes.push_back(name_of(dtype));
    ops.push_back(
        {{"name", op->name},
         {"schema", schema_text(*op)},
         {"dtypes", dtypes},
         {"declared", op->is_declared},
         {"gradient_of", op->gradient_of ? Listing(op->gradient_of->forward->name) : Listing()}});
  }
  return ops;
}

Listing listed_forms() {
  Listing forms = Listing::array();
  for (const Backend& form : registry().backends.all())
    forms.push_back({{"syntax", form.syntax}, {"meaning", form.meaning}});
  return forms;
}

Listing listed_workloads() {
  Listing workloads = Listing::array();
  const std::vector<bench::Workload> quick = bench::load_suite("quick", registry().ops);
  for (const bench::Workload& workload : bench::load_suite("nightly", registry().ops)) {
    const bench::WorkloadInfo& info = workload.info;
    const bool is_quick =
        std::ranges::any_of(quick, [&](const auto& row) { return row.info.name == info.name; });
    workloads.push_back({{"name", info.name},
                         {"family", info.family},
                         {"op", info.op},
                         {"dtype", info.dtype},
                         {"case", info.case_text},
                         {"quick", is_quick}});
  }
  return workloads;
}

Listing listed_project(CLI::App& app, const CLI::Option& config) {
  const std::optional<Project> project =
      load_project(app, config.empty() ? std::nullopt : std::optional(config.as<std::string>()));
  if (!project) return nullptr;
  Listing kernels = Listing::array();
  for (const ProjectTable& kernel : project->kernels) {
    Settings settings = settings_for(*app.get_subcommand("check"), *project, &kernel);
    kernels.push_back({{"name", kernel.name}, {"specs", settings.flags["--kernel"].values}});
  }
  return {{"file", project->file}, {"kernels", kernels}};
}

void print_listing(const Listing& listing) {
  const auto text = [](const Listing& value) {
    return reports::printable(value.is_array() ? reports::joined(value, " ")
                                               : value.get<std::string>());
  };
  print("Ops (--op)\n");
  for (const Listing& op : listing["ops"])
    print(fmt::format("  {}\n      {}\n", text(op["schema"]), text(op["dtypes"])));
  print("\nKernels (--kernel)\n");
  for (const Listing& form : listing["kernel_forms"])
    print(fmt::format("  {:<25}{}\n", text(form["syntax"]), text(form["meaning"])));
  print("\nCPU targets of this machine, best first\n");
  for (const Listing& target : listing["cpu_targets"]) print("  cpu:" + text(target) + "\n");

  print("\nWorkloads of the nightly suite (--workload), with * on those of the quick suite\n");
  Listing family;
  for (const Listing& row : listing["workloads"]) {
    if (std::exchange(family, row["family"]) != row["family"]) print("  " + text(family) + "\n");
    print(fmt::format("    {} {}\n", row["quick"].get<bool>() ? '*' : ' ', text(row["name"])));
  }
  const Listing& project = listing["project"];
  if (project.is_null()) return;
  print(fmt::format("\nKernels of {} (NAME)\n", text(project["file"])));
  for (const Listing& kernel : project["kernels"])
    print(fmt::format("  {:<24} {}\n", text(kernel["name"]), text(kernel["specs"])));
}

}  // namespace

Action define_list(CLI::App& command) {
  add_examples(command, {"assay list | grep softmax", "assay list --json"});
  const auto options = std::make_shared<KernelOptions>();
  add_definition_flags(command, *options);
  const CLI::Option* const config = add_config_flag(command);
  const CLI::Option* const json = command.add_flag("--json", "Print one JSON object");
  return [options, config, json, &command](Report& report) {
    for (const std::string& warning : report.warnings) print_error(warning);
    const Listing listing{{"schema_version", kListingVersion},
                          {"ops", listed_ops()},
                          {"kernel_forms", listed_forms()},
                          {"cpu_targets", cpu::targets()},
                          {"workloads", listed_workloads()},
                          {"project", listed_project(*command.get_parent(), *config)}};
    if (json->as<bool>()) {
      print(listing.dump(2, ' ', true, Listing::error_handler_t::replace) + "\n");
    } else {
      print_listing(listing);
    }
    return 0;
  };
}

}  // namespace assay::cli
