#include "backends/builtin/simulator_kernel.hpp"

#include <fmt/ranges.h>
#include <omp.h>

#include <algorithm>
#include <atomic>

#include "assay/cuda_sim.hpp"
#include "backends/builtin/core_struct.hpp"
#include "backends/loaders.hpp"
#include "system/shared_object.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

/// About ten seconds of simulation, and a gigabyte for the simulator's records.
constexpr std::int64_t kMostSimulatedElements = std::int64_t{1} << 25;

/// A flag for each kernel variant. It is made at start-up, so that every worker shares it.
struct ReachedVariants {
  static constexpr std::size_t kCapacity = 1024;
  std::array<std::atomic<bool>, kCapacity> flags;
};

const auto kReached = make_in_shared_memory<ReachedVariants>();

/// The fuzzer repeats some cases at other thread counts, and expects the same bits. The simulator
/// uses the thread count to vary the order of blocks, warps and lanes, which a GPU does not fix.
cuda::sim::Order simulated_order() {
  using enum cuda::sim::Order;
  const int threads = omp_get_max_threads();
  return threads == 1 ? Forward : threads == 2 ? Shuffled : Backward;
}

FailureKind failure_kind_of(cuda::sim::FaultKind kind) {
  using enum cuda::sim::FaultKind;
  if (kind == DivergentBarrier || kind == BadMask) return FailureKind::Crash;
  return kind == LaunchLimit ? FailureKind::Error : FailureKind::Memory;
}

std::vector<cuda::sim::LaunchRecord> simulate(const AnyOp& op, bool counts_sectors) {
  try {
    auto launches =
        cuda::sim::run(op, {.order = simulated_order(), .counts_sectors = counts_sectors});
    for (const cuda::sim::LaunchRecord& launch : launches)
      kReached->flags.at(launch.variant) = true;
    return launches;
  } catch (const cuda::sim::Fault& fault) {
    throw FatalFault(failure_kind_of(fault.kind()), fault.what());
  } catch (const cuda::sim::TooLarge& limit) {
    throw Declined(limit.what());
  }
}

std::string list_launches(const AnyOp& op) {
  std::string text =
      fmt::format("  {:>7} {:>9} {:>9}  simulated launch\n", "blocks", "sectors", "least");
  for (const cuda::sim::LaunchRecord& launch : simulate(op, true)) {
    text += fmt::format("  {:>7} {:>9} {:>9}  {}\n", launch.blocks, launch.requested_sectors,
                        launch.least_sectors, cuda::sim::kernel_variants().at(launch.variant));
  }
  return text;
}

class SimulatorKernel : public Kernel {
 public:
  SimulatorKernel() : Kernel(std::string(kSimulatorSpec), true) {}

  std::optional<Support> support(const Op& op) const override { return own_kernel_support(op); }

  PreparedCall prepare(const Call& call) override {
    if (count_elements(*call.test_case) > kMostSimulatedElements) {
      throw Declined("the simulator takes at most 2^25 elements in all");
    }
    const auto run = [op = to_any_op(call)] { simulate(op, false); };
    return {.run = run,
            .results = [&call] { return call.results(); },
            .explain = [&call] { return list_launches(to_any_op(call)); },
            // It simulates one stream, on which calls take turns.
            .run_beside = [run](const std::function<void()>&) { run(); }};
  }
};

}  // namespace

bool has_simulator() { return true; }

Kernels load_simulator_kernel(const LoadRequest& request) {
  if (request.options.timed) {
    throw UsageError(
        "cuda-sim is a simulator, whose times say nothing about a GPU. Time --kernel cuda on a "
        "machine with one, or count a case's memory sectors with `assay replay`.");
  }
  return single_kernel(std::make_unique<SimulatorKernel>());
}

std::string describe_simulation() {
  constexpr std::size_t kMostListed = 8;
  const std::vector<std::string>& variants = cuda::sim::kernel_variants();
  std::vector<std::string> missed;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (!kReached->flags.at(i)) missed.push_back(variants[i]);
  }
  return fmt::format(
      "cuda-sim is a simulation on the CPU, and no GPU. It reached {} of {} kernel variants{}.",
      variants.size() - missed.size(), variants.size(),
      missed.empty() || missed.size() > kMostListed
          ? ""
          : fmt::format(", all but {}", fmt::join(missed, "; ")));
}

}  // namespace assay
