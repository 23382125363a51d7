#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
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

using OpFilter = std::function<bool(const Op&)>;

Listing listed_dtypes(const std::vector<DType>& dtypes) {
  Listing names = Listing::array();
  for (const DType dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

Listing listed_ops(const OpFilter& wanted) {
  Listing ops = Listing::array();
  for (const Op* op : registry().ops.all()) {
    if (!wanted(*op)) continue;
    ops.push_back(
        {{"name", op->name},
         {"schema", schema_text(*op)},
         {"dtypes", listed_dtypes(op->dtypes)},
         {"dtypes_on_request", listed_dtypes(op->dtypes_on_request)},
         {"declared", op->is_declared},
         {"gradient_of", op->gradient_of ? Listing(op->gradient_of->forward->name) : Listing()}});
  }
  return ops;
}

Listing listed_workloads(const std::string& suite, const OpFilter& wanted) {
  Listing workloads = Listing::array();
  const std::vector<bench::Workload> quick = bench::load_suite("quick", registry().ops);
  for (const bench::Workload& workload : bench::load_suite(suite, registry().ops)) {
    const Op& op = *workload.test_case.op;
    if (!wanted(op) || std::ranges::count(op.dtypes_on_request, workload.test_case.dtype()) > 0)
      continue;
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

Listing listed_catalogue(const OpFilter& wanted) {
  Listing entries = Listing::array();
  for (const auto& entry : catalogue().entries()) {
    const Op* const op = registry().ops.try_find(entry.name);
    if (op == nullptr || op->is_users() || !wanted(*op)) continue;
    entries.push_back({{"name", entry.name},
                       {"family", entry.family},
                       {"summary", entry.summary},
                       {"signature", entry.signature},
                       {"where", entry.where},
                       {"definition", entry.definition}});
  }
  return entries;
}

Listing listed_forms() {
  Listing forms = Listing::array();
  for (const Backend& form : registry().backends.all())
    forms.push_back({{"syntax", form.syntax}, {"meaning", form.meaning}});
  return forms;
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

std::string text(const Listing& value) {
  return reports::printable(value.is_array() ? reports::joined(value, " ")
                                             : value.get<std::string>());
}

void print_ops(const Listing& ops) {
  print("Ops (--op)\n");
  for (const Listing& op : ops) {
    const Listing& more = op["dtypes_on_request"];
    print(fmt::format("  {}\n      {}{}\n", text(op["schema"]), text(op["dtypes"]),
                      more.empty() ? "" : ", and with --dtype " + text(more)));
  }
}

void print_workloads(const Listing& listing) {
  print("\nWorkloads of the nightly suite (--workload), with * on those of the quick suite\n");
  Listing family;
  for (const Listing& row : listing["workloads"]) {
    if (std::exchange(family, row["family"]) != row["family"]) print("  " + text(family) + "\n");
    print(fmt::format("    {} {}\n", row["quick"].get<bool>() ? '*' : ' ', text(row["name"])));
  }
  if (listing["gpu_workloads"].empty()) return;
  print("\nWorkloads of the gpu suite, in its order\n");
  for (const Listing& row : listing["gpu_workloads"]) print("      " + text(row["name"]) + "\n");
}

void print_details(const Listing& listing) {
  print_ops(listing["ops"]);
  for (const Listing& entry : listing["catalogue"]) {
    print(fmt::format("\n# {}\n{}\n", text(entry["summary"]),
                      entry["definition"].get<std::string>()));
  }
  print_workloads(listing);
}

void print_listing(const Listing& listing) {
  print_ops(listing["ops"]);
  print("\nThe catalogue: more ops for your kernels. `assay list OP` shows one in full\n");
  Listing family;
  for (const Listing& entry : listing["catalogue"]) {
    if (std::exchange(family, entry["family"]) != entry["family"])
      print("  " + text(family) + "\n");
    print(fmt::format("    {}({})\n", text(entry["name"]), text(entry["signature"])));
  }
  print("\nKernels (--kernel)\n");
  for (const Listing& form : listing["kernel_forms"])
    print(fmt::format("  {:<25}{}\n", text(form["syntax"]), text(form["meaning"])));
  print("\nCPU targets of this machine, best first\n");
  for (const Listing& target : listing["cpu_targets"]) print("  cpu:" + text(target) + "\n");
  print_workloads(listing);
  const Listing& project = listing["project"];
  if (project.is_null()) return;
  print(fmt::format("\nKernels of {} (NAME)\n", text(project["file"])));
  for (const Listing& kernel : project["kernels"])
    print(fmt::format("  {:<24} {}\n", text(kernel["name"]), text(kernel["specs"])));
}

}  // namespace

Action define_list(CLI::App& command) {
  add_examples(command, {"assay list | grep softmax", "assay list gelu", "assay list --json"});
  const auto options = std::make_shared<KernelOptions>();
  add_definition_flags(command, *options);
  command.add_option("OP", options->ops, "Show only these ops, in full")->type_name("OP");
  const CLI::Option* const config = add_config_flag(command);
  const CLI::Option* const json = command.add_flag("--json", "Print one JSON object");
  return [options, config, json, &command](Report& report) {
    for (const std::string& warning : report.warnings) print_error(warning);
    std::set<const Op*> named;
    for (const std::string& name : options->ops) named.insert(&registry().ops.find(name));
    const OpFilter is_chosen = [&](const Op& op) {
      return named.empty() || named.contains(&op) ||
             (op.gradient_of && named.contains(op.gradient_of->forward));
    };
    // The catalogue has too many ops to show all their gradients and rows.
    const OpFilter is_detailed = [&](const Op& op) {
      return named.empty() ? !op.is_in_catalogue : is_chosen(op);
    };
    const Listing listing{{"schema_version", kListingVersion},
                          {"ops", listed_ops(is_detailed)},
                          {"catalogue", listed_catalogue(is_chosen)},
                          {"kernel_forms", listed_forms()},
                          {"cpu_targets", cpu::targets()},
                          {"workloads", listed_workloads("nightly", is_detailed)},
                          {"gpu_workloads", listed_workloads("gpu", is_detailed)},
                          {"project", listed_project(*command.get_parent(), *config)}};
    if (json->as<bool>()) {
      print(listing.dump(2, ' ', true, Listing::error_handler_t::replace) + "\n");
    } else if (!named.empty()) {
      print_details(listing);
    } else {
      print_listing(listing);
    }
    return 0;
  };
}

}  // namespace assay::cli
