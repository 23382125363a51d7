#include "fuzz/search/discovery.hpp"

#include <fmt/format.h>

#include <array>

#include "fuzz/search/messages.hpp"
#include "system/interrupt.hpp"
#include "system/usage_error.hpp"
#include "system/worker.hpp"

namespace assay::fuzz {
namespace {

Discovery load_and_describe(const SearchConfig& config) {
  Discovery discovery;
  try {
    for (const auto& kernel : config.load_kernels()) {
      KernelClaims& claims = discovery.kernels.emplace_back(kernel->spec());
      claims.on_gpu = kernel->is_on_gpu();
      if (const TorchDevice* const device = kernel->torch_device())
        claims.device = device->description;
      if (const Interpreter* const interpreter = kernel->interpreter())
        claims.interpreter = interpreter->description;
      claims.simulated = config.registry->backends.find(kernel->spec()).is_simulated;
      for (const Op* op : config.registry->ops.all()) {
        if (const auto support = kernel->support(*op)) claims.ops[op->name] = *support;
      }
    }
  } catch (const std::exception& error) {
    discovery.error = error.what();
  }
  return discovery;
}

}  // namespace

std::vector<KernelClaims> discover_kernels(const SearchConfig& config) {
  using namespace std::chrono_literals;
  Worker worker([&](const Channel& channel) { channel.send(encode(load_and_describe(config))); });
  WorkerEvent event;
  try {
    event = worker.receive(120s);
  } catch (const Interrupted&) {
    throw UsageError("interrupted while loading the kernels");
  }
  if (event.kind == WorkerEvent::Kind::TimedOut) {
    throw UsageError("loading the kernels takes more than two minutes");
  }
  if (event.kind == WorkerEvent::Kind::Died) {
    throw UsageError(fmt::format("the worker was lost while it loaded the kernels: {}\n{}",
                                 event.text, worker.take_output()));
  }
  auto discovery = decode<Discovery>(event.text);
  if (!discovery.error.empty()) throw UsageError(discovery.error);
  return std::move(discovery.kernels);
}

}  // namespace assay::fuzz
