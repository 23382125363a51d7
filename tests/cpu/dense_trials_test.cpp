#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/cpu/trial.hpp"

namespace assay::testing {
namespace {

constexpr int kTrials = 150;

/// Sizes around the vector widths, and now and then enough elements for several tiles and threads.
Dims random_sizes(Trial& trial) {
  std::int64_t budget = trial.one_in(25) ? 120000 : 4000;
  Dims sizes;
  for (int rank = trial.pick({0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 6}); rank > 0; --rank) {
    const std::int64_t most = std::min(budget, trial.pick<std::int64_t>({4, 20, 70, budget}));
    const std::int64_t size = trial.between(1, rank == 1 && !trial.one_in(3) ? budget : most);
    sizes.push_back(size);
    budget /= size;
  }
  if (!sizes.empty()) std::swap(sizes[sizes.size() - 1], sizes[trial.between(0, sizes.size() - 1)]);
  return sizes;
}

std::int64_t random_dim(Trial& trial, const Dims& sizes) {
  return trial.between(0, std::max(sizes.size() - 1, 0));
}

Dims random_dims(Trial& trial, const Dims& sizes) {
  Dims dims;
  for (int d = 0; d < sizes.size(); ++d) {
    if (trial.one_in(2)) dims.push_back(d);
  }
  return dims;
}

DType dtype_for(Trial& trial, Reduction reduction) {
  return reduction == Reduction::Mean || trial.one_in(2) ? trial.pick(kFloatDTypes)
                                                         : trial.pick(kAllDTypes);
}

Reduction random_reduction(Trial& trial, bool with_prod) {
  if (with_prod && trial.one_in(4)) return Reduction::Prod;
  return trial.pick({Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min});
}

SoftmaxKind random_kind(Trial& trial) {
  return trial.pick({SoftmaxKind::Plain, SoftmaxKind::Log, SoftmaxKind::Cgf});
}

/// Floats are powers of two, whose products are exact, and a few that cannot be divided out.
TensorView operand_for(Trial& trial, Reduction reduction, const TensorType& type) {
  if (reduction != Reduction::Prod) return trial.input(type);
  const std::int64_t rarity = 1 + product(type.sizes) / trial.between(1, 4);
  const auto value = [&]() -> double {
    if (!is_float(type.dtype)) return 2 * trial.between(-2, 2) + 1;
    if (trial.one_in(rarity)) return trial.pick({0.0, 0.0, HUGE_VAL, std::nan("")});
    return trial.pick({0.5, -1.0, 1.0, 2.0});
  };
  return trial.input(type, value, false);
}

/// Sums are exact here, so only a division rounds.
double roundings_for(Reduction reduction) { return reduction == Reduction::Mean ? 1 : 0; }

TEST(CpuAgainstReference, Reduce) {
  run_trials(2 * kTrials, [](Trial& trial) {
    Reduce op{.reduction = random_reduction(trial, false)};
    op.self = trial.input({dtype_for(trial, op.reduction), random_sizes(trial)});
    op.dim = random_dims(trial, op.self.sizes);
    op.keepdim = trial.one_in(2);
    op.out = trial.output(output_types(op)[0]);
    trial.check(op, roundings_for(op.reduction));
  });
}

TEST(CpuAgainstReference, ReduceBackward) {
  run_trials(kTrials, [](Trial& trial) {
    Reduce forward{.reduction = random_reduction(trial, false)};
    forward.self = trial.input({trial.pick(kFloatDTypes), random_sizes(trial)});
    forward.dim = random_dims(trial, forward.self.sizes);
    forward.keepdim = trial.one_in(2);
    const TensorType reduced = output_types(forward)[0];
    trial.check(ReduceBackward{forward.reduction, trial.input(reduced), forward.self.sizes,
                               forward.dim, forward.keepdim, forward.self, trial.input(reduced),
                               trial.output(forward.self.type())},
                1);
  });
}

TEST(CpuAgainstReference, BroadcastedReduce) {
  run_trials(kTrials, [](Trial& trial) {
    const Reduction reduction = random_reduction(trial, true);
    const TensorType type{dtype_for(trial, reduction), random_sizes(trial)};
    trial.check(BroadcastedReduce{operand_for(trial, reduction, type),
                                  random_dim(trial, type.sizes), reduction, trial.output(type)},
                roundings_for(reduction));
  });
}

TEST(CpuAgainstReference, BroadcastedReduceBackward) {
  run_trials(kTrials, [](Trial& trial) {
    const Reduction reduction = random_reduction(trial, true);
    const TensorType type{trial.pick(kFloatDTypes), random_sizes(trial)};
    trial.check(
        BroadcastedReduceBackward{trial.input(type), operand_for(trial, reduction, type),
                                  random_dim(trial, type.sizes), reduction, trial.output(type)},
        1);
  });
}

/// Shapes for the loops over whole rows and over wide columns, all reduced over dim 1. They have
/// leftover rows, one slab or several, and one part or several.
TEST(CpuAgainstReference, WholeRowsAndWideColumns) {
  run_trials(24, [turn = 0](Trial& trial) mutable {
    const std::array<Dims, 8> shapes{
        Dims{trial.between(4, 14), trial.between(256, 9000)},
        {trial.between(1030, 1100), trial.between(32, 70)},
        {trial.between(1, 3), trial.between(1, 40), trial.between(1040, 1500)},
        {1, trial.between(257, 300), trial.between(1040, 1100)},
        {3, trial.between(50, 60), trial.between(2000, 2200)},
        {1, trial.between(2, 17), trial.between(16385, 16500)},
        {33, trial.between(2, 5), trial.between(1040, 1100)},
        {1, trial.between(16, 70), trial.between(1040, 1500)}};
    const Reduction reduction = random_reduction(trial, false);
    const TensorType type{trial.pick(kFloatDTypes), shapes.at(turn / 3)};
    const int op = turn++ % 3;
    trial.use_plain_layouts();
    Reduce forward{.reduction = reduction, .self = trial.input(type), .dim = {1}};
    const TensorType reduced = output_types(forward)[0];
    if (op == 0) {
      const Reduction linear = trial.pick({Reduction::Sum, Reduction::Mean});
      trial.check(
          ReduceBackward{
              linear, trial.input(reduced), type.sizes, {1}, false, {}, {}, trial.output(type)},
          1);
    } else if (op == 1) {
      trial.check(BroadcastedReduce{forward.self, 1, reduction, trial.output(type)},
                  roundings_for(reduction));
    } else {
      forward.out = trial.output(reduced);
      trial.check(forward, roundings_for(reduction));
    }
  });
}

TEST(CpuAgainstReference, Softmax) {
  run_trials(kTrials, [](Trial& trial) {
    const SoftmaxKind kind = random_kind(trial);
    const TensorType type{trial.pick(kFloatDTypes), random_sizes(trial)};
    // The error of a logarithm is absolute.
    trial.check(Softmax{kind, trial.input(type), random_dim(trial, type.sizes), trial.output(type)},
                64, kind == SoftmaxKind::Log ? 1 : 0);
  });
}

TEST(CpuAgainstReference, SoftmaxBackward) {
  run_trials(kTrials, [](Trial& trial) {
    const SoftmaxKind kind = random_kind(trial);
    const TensorType type{trial.pick(kFloatDTypes), random_sizes(trial)};
    // Sums are exact, and what may cancel in the last subtraction is at most 12 in size.
    trial.check(SoftmaxBackward{kind, trial.input(type), trial.input(type), trial.input(type),
                                random_dim(trial, type.sizes), trial.output(type)},
                8, 12);
  });
}

}  // namespace
}  // namespace assay::testing
