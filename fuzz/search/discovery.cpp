#include "fuzz/search/discovery.hpp"

#include <fmt/format.h>

#include <array>

#include "fuzz/search/messages.hpp"
#include "harness/usage_error.hpp"
#include "harness/worker/interrupt.hpp"
#include "harness/worker/worker.hpp"

namespace assay::fuzz {
namespace {

Discovery load_and_describe(const Plan& plan) {
  Discovery discovery;
  try {
    for (const auto& kernel : load_kernels(plan.specs, plan.kernel_options)) {
      KernelClaims& claims = discovery.kernels.emplace_back(kernel->spec());
      claims.on_gpu = kernel->is_on_gpu();
      claims.simulated = kernel->is_simulated();
      for (const OpDefinition& op : all_ops()) {
        if (const auto support = kernel->support(op)) claims.ops[op.name] = *support;
      }
    }
  } catch (const std::exception& error) {
    discovery.error = error.what();
  }
  return discovery;
}

}  // namespace

std::vector<KernelClaims> discover_kernels(const Plan& plan) {
  using namespace std::chrono_literals;
  Worker worker([&](const Channel& channel) { channel.send(encode(load_and_describe(plan))); });
  const auto deadline = std::chrono::steady_clock::now() + 120s;
  while (!wait_for_any(std::array<const Worker*, 1>{&worker}, 100ms)) {
    if (interrupted()) throw UsageError("interrupted while loading the kernels");
    if (std::chrono::steady_clock::now() > deadline) {
      throw UsageError("loading the kernels takes more than two minutes");
    }
  }
  const auto reply = worker.channel().receive();
  if (!reply) {
    const std::string end = worker.stop();
    throw UsageError(fmt::format("the worker was lost while it loaded the kernels: {}\n{}", end,
                                 worker.take_output()));
  }
  auto discovery = decode<Discovery>(*reply);
  if (!discovery.error.empty()) throw UsageError(discovery.error);
  return std::move(discovery.kernels);
}

}  // namespace assay::fuzz
