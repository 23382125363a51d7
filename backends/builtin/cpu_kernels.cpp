#include <atomic>
#include <utility>

#include "assay/cpu.hpp"
#include "assay/reference.hpp"
#include "backends/builtin/core_struct.hpp"
#include "backends/loaders.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

class OwnKernel : public Kernel {
 public:
  OwnKernel(std::string spec, std::function<void(const AnyOp&)> run)
      : Kernel(std::move(spec), true), run_(std::move(run)) {}

  std::optional<Support> support(const Op& op) const override { return own_kernel_support(op); }

  PreparedCall prepare(const Call& call) override {
    return {[this, op = to_any_op(call)] { run_(op); }, [&call] { return call.results(); }};
  }

 private:
  std::function<void(const AnyOp&)> run_;
};

class ReferenceKernel : public OwnKernel {
 public:
  ReferenceKernel()
      : OwnKernel("reference", [](const AnyOp& op) {
          std::visit([](const auto& bound) { reference::run(bound); }, op);
        }) {}

  bool is_reference() const override { return true; }
};

/// `target` is a position in cpu::targets().
std::unique_ptr<Kernel> make_cpu_kernel(const std::string& spec, std::size_t target) {
  static std::atomic<std::size_t> selected = 0;
  return std::make_unique<OwnKernel>(spec, [target](const AnyOp& op) {
    if (selected != target) {
      cpu::use_target(cpu::targets()[target]);
      selected = target;
    }
    std::visit([](const auto& bound) { cpu::run(bound); }, op);
  });
}

}  // namespace

Kernels load_reference_kernel(const LoadRequest&) {
  return single_kernel(std::make_unique<ReferenceKernel>());
}

Kernels load_cpu_kernels(const LoadRequest& request) {
  const std::string_view target = request.target;
  std::vector<std::string> targets = cpu::targets();
  Kernels kernels;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (target == "all" || target == targets[i])
      kernels.push_back(make_cpu_kernel("cpu:" + targets[i], i));
  }
  if (target.empty()) kernels.push_back(make_cpu_kernel("cpu", 0));
  if (!kernels.empty()) return kernels;
  targets.emplace_back("all");
  throw UsageError(unknown_name_message("CPU target for this machine", target, targets));
}

}  // namespace assay
