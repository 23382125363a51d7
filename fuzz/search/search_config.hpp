#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/generate/cases.hpp"
#include "fuzz/run/case_runner.hpp"
#include "system/worker.hpp"

namespace assay::fuzz {

/// What the parent process knows of a kernel, which only workers load.
struct KernelClaims {
  std::string spec;
  std::map<std::string, Support> ops;
  bool on_gpu = false;
  bool simulated = false;
  std::string device;       ///< The description of its TorchDevice, if it has one.
  std::string interpreter;  ///< Likewise, of its Interpreter.
};

/// A numbered sequence of cases, and the kernels that get them.
struct CaseStream {
  enum class Source { Generated, Corpus, KnownExample };

  Source source = Source::Generated;
  GeneratorConfig generator;  ///< For a generated stream.
  std::vector<Case> stored;   ///< For any other stream.
  std::vector<int> kernels;

  /// This run takes the positions first, first + step, ... below `end`.
  std::uint64_t first = 0;
  std::uint64_t step = 1;
  std::uint64_t end = 0;

  std::optional<Case> at(std::uint64_t position) const {
    return source == Source::Generated ? generate_case(generator, position) : stored.at(position);
  }
};

/// All that workers need. It is complete before they fork, so they simply inherit it.
struct SearchConfig {
  const Registry* registry = nullptr;
  std::vector<std::string> specs;
  KernelOptions kernel_options;
  std::vector<std::shared_ptr<void>> hosts;
  std::vector<KernelClaims> kernels;
  Rules rules;
  std::vector<CaseStream> streams;
  std::vector<std::string> notes;  ///< What was left out of the streams, and why.
  std::optional<double> timeout;   ///< Seconds for one call. By default it grows with the case.
  std::int64_t memory_budget = 0;
  /// Whether the simulator gets only a share of the cases, since it would take nearly all the time.
  bool limits_simulator_share = false;
  /// Set by `replay`: it gets what kernels print, and they can read from stdin.
  Worker::OutputSink console;
  bool under_gdb = false;

  /// Call this only in a worker.
  Kernels load_kernels() const {
    return registry->backends.load(specs, kernel_options, registry->ops);
  }
};

}  // namespace assay::fuzz
