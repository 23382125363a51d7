#include "cli/environment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>

#include "assay/cpu.hpp"
#include "backends/gpu/device.hpp"
#include "backends/libtorch/libtorch.hpp"
#include "build_commit.hpp"
#include "system/command.hpp"
#include "system/machine.hpp"

namespace assay::cli {
namespace {

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  std::string name = "unknown CPU";
  std::string family;
  std::string model;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::string key = line.substr(0, line.find('\t'));
    const std::string value = line.substr(std::min(line.find(':'), line.size() - 2) + 2);
    if (key == "model name") name = value;
    if (key == "cpu family") family = value;
    if (key == "model") model = value;
  }
  // Virtual machines report the same name for several CPU generations.
  return family.empty() ? name : fmt::format("{} (family {}, model {})", name, family, model);
}

std::string current_commit() {
  return run_command({"git", "rev-parse", "--short=12", "HEAD"}).output;
}

}  // namespace

Environment describe_environment() {
  return {.cpu = cpu_name(),
          .cores = available_cores(),
          .target = cpu::targets().front(),
          .compiler = ASSAY_COMPILER,
          .libtorch = libtorch_version(),
          .assay_version = ASSAY_VERSION,
          .assay_commit = kBuildCommit,
          .commit = current_commit(),
          .cuda = device::describe().cuda,
          .gpu = device::describe().gpu};
}

std::string version_text() {
  const device::Description& found = device::describe();
  const std::string cuda =
      found.cuda.empty()
          ? "no CUDA"
          : fmt::format("CUDA {}, {}", found.cuda, found.gpu.empty() ? "no GPU" : found.gpu);
  return fmt::format("assay {} (commit {}), LibTorch {}, {}, {}", ASSAY_VERSION, kBuildCommit,
                     libtorch_version(), ASSAY_COMPILER, cuda);
}

}  // namespace assay::cli
