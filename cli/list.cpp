#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "assay/cpu.hpp"
#include "cli/commands.hpp"
#include "harness/kernels/kernel.hpp"
#include "harness/ops/op_definition.hpp"

namespace assay::cli {
namespace {

void list_ops() {
  fmt::print("Ops (--op)\n");
  for (const OpDefinition& op : all_ops()) {
    std::vector<std::string_view> dtypes;
    for (const DType dtype : op.dtypes) dtypes.push_back(name_of(dtype));
    fmt::print("  {}\n      {}\n", schema_text(op), fmt::join(dtypes, " "));
  }
}

void list_kernels() {
  fmt::print("\nKernels (--kernel)\n");
  for (const KernelForm& form : kernel_forms())
    fmt::print("  {:<16}{}\n", form.syntax, form.meaning);
  fmt::print("\nCPU targets of this machine, best first\n");
  for (const std::string& target : cpu::targets()) fmt::print("  cpu:{}\n", target);
}

}  // namespace

Action define_list(CLI::App& command) {
  command.footer("Example:\n  assay list | grep softmax");
  return [](Report&) {
    list_ops();
    list_kernels();
    return 0;
  };
}

}  // namespace assay::cli
