#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "assay/cpu.hpp"
#include "bench/suite.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/registry.hpp"
#include "cli/usage.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/op/op.hpp"

namespace assay::cli {
namespace {

void list_ops() {
  print("Ops (--op)\n");
  for (const Op* op : registry().ops.all()) {
    std::vector<std::string_view> dtypes;
    for (const DType dtype : op->dtypes) dtypes.push_back(name_of(dtype));
    print(fmt::format("  {}\n      {}\n", schema_text(*op), fmt::join(dtypes, " ")));
  }
}

void list_kernels() {
  print("\nKernels (--kernel)\n");
  for (const Backend& form : registry().backends.all())
    print(fmt::format("  {:<25}{}\n", form.syntax, form.meaning));
  print("\nCPU targets of this machine, best first\n");
  for (const std::string& target : cpu::targets()) print(fmt::format("  cpu:{}\n", target));
}

void list_workloads() {
  print("\nWorkloads of the nightly suite (--workload), with * on those of the quick suite\n");
  const std::vector<bench::Workload> quick = bench::load_suite("quick", registry().ops);
  std::string family;
  for (const bench::Workload& workload : bench::load_suite("nightly", registry().ops)) {
    const bench::WorkloadInfo& info = workload.info;
    if (std::exchange(family, info.family) != info.family) print(fmt::format("  {}\n", family));
    const bool is_quick =
        std::ranges::any_of(quick, [&](const auto& row) { return row.info.name == info.name; });
    print(fmt::format("    {} {}\n", is_quick ? '*' : ' ', info.name));
  }
}

}  // namespace

Action define_list(CLI::App& command) {
  add_examples(command, {"assay list | grep softmax"});
  const auto options = std::make_shared<KernelOptions>();
  add_definition_flags(command, *options);
  return [options](Report& report) {
    for (const std::string& warning : report.warnings) print_error(warning);
    list_ops();
    list_kernels();
    list_workloads();
    return 0;
  };
}

}  // namespace assay::cli
