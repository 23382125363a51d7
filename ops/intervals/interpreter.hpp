#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ops/intervals/evaluate.hpp"
#include "ops/intervals/trace.hpp"

namespace assay::intervals {

/// Runs a trace once.
class Interpreter {
 public:
  /// A sampling run exaggerates each error this many times.
  static constexpr double kNoiseGain = 4;

  /// With a `seed` other than 0, the run samples: products, ops without a rule and roundings to a
  /// narrow type take random points in place of intervals.
  Interpreter(const Trace& trace, const Settings& settings, std::uint64_t seed = 0)
      : trace_(trace), settings_(settings), seed_(seed), buffers_(trace.storages.size()) {}

  /// Gives the outputs, and notes in `findings` what it met on the way.
  std::vector<Array> run(std::span<const TensorView> inputs, Evaluation& findings);

  const Settings& settings() const { return settings_; }
  Array load(const TensorRef& tensor);
  void leave_open(std::string reason);
  /// In a sampling run, a random point near each element. Otherwise `array` itself.
  Array pick_points(const Array& array);

 private:
  void load_input(const TensorRef& tensor, const TensorView& view);
  void execute(const Instruction& instruction);
  void store(const TensorRef& tensor, const Array& array);

  const Trace& trace_;
  const Settings& settings_;
  std::uint64_t seed_;
  std::uint64_t picks_ = 0;
  std::size_t step_ = 0;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  Evaluation* findings_ = nullptr;
};

}  // namespace assay::intervals
