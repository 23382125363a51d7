#include <gtest/gtest.h>

#include <cmath>

#include "tests/cpu/trial.hpp"

// The fuzzer's intervals admit any order of summation, so they are wide on long rows and far from
// zero. These trials hold the kernels to a few roundings there.
namespace assay::testing {
namespace {

constexpr int kNormTrials = 120;

/// Values from -1 to 1 around `mean`, in steps that do not add up exactly.
TensorView scattered(Trial& trial, const TensorType& type, double mean = 0) {
  return trial.input(type,
                     [&] { return mean + static_cast<double>(trial.between(-999, 999)) / 999; });
}

template <class Op>
Op random_norm(Trial& trial, const Dims& sizes, DType dtype) {
  Op op{.kind = trial.pick({NormKind::Rms, NormKind::Layer}), .eps = 0.25};
  const TensorType row{dtype, {sizes[sizes.size() - 1]}};
  op.self = scattered(trial, {dtype, sizes}, trial.pick({0.0, 0.0, 0.5, -7.0, 30000.0}));
  if (!trial.one_in(4)) op.weight = scattered(trial, row);
  if (op.kind == NormKind::Layer && !trial.one_in(4)) op.bias = scattered(trial, row);
  return op;
}

Dims random_rows(Trial& trial) {
  const std::int64_t length = trial.between(1, trial.pick({40, 40, 300, 300, 20000}));
  std::int64_t budget = std::max<std::int64_t>((trial.one_in(12) ? 100000 : 3000) / length, 1);
  Dims sizes;
  for (int rank = trial.pick({0, 1, 1, 2, 3}); rank > 0; --rank) {
    sizes.push_back(trial.between(1, budget));
    budget /= sizes[sizes.size() - 1];
  }
  sizes.push_back(length);
  return sizes;
}

void check_norm(Trial& trial, const Dims& sizes, DType dtype) {
  auto op = random_norm<Norm>(trial, sizes, dtype);
  op.out = trial.output(op.self.type());
  trial.check(op, 24, 2);
}

void check_norm_backward(Trial& trial, const Dims& sizes, DType dtype) {
  auto op = random_norm<NormBackward>(trial, sizes, dtype);
  op.grad_out = scattered(trial, op.self.type());
  op.grad_self = trial.output(op.self.type());
  if (op.weight) op.grad_weight = trial.output(op.weight->type());
  if (op.bias) op.grad_bias = trial.output(op.bias->type());
  const std::int64_t rows = product(sizes) / sizes[sizes.size() - 1];
  trial.check(op, 32, op.weight || op.bias ? static_cast<double>(2 + rows) : 2);
}

TEST(CpuAgainstReference, Norm) {
  run_trials(kNormTrials, [](Trial& trial) {
    const Dims sizes = random_rows(trial);
    check_norm(trial, sizes, trial.pick(kFloatDTypes));
  });
}

TEST(CpuAgainstReference, NormBackward) {
  run_trials(kNormTrials, [](Trial& trial) {
    const Dims sizes = random_rows(trial);
    check_norm_backward(trial, sizes, trial.pick(kFloatDTypes));
  });
}

// Threads then share the columns, and the bits must be those of one thread.
TEST(CpuAgainstReference, NormOfAFewLongRows) {
  run_trials(10, [](Trial& trial) {
    const std::int64_t rows = trial.pick({1, 1, 2, 4, 20});
    const Dims sizes{rows, trial.between(140000, 200000) / rows};
    (trial.one_in(2) ? check_norm : check_norm_backward)(trial, sizes, trial.pick(kFloatDTypes));
  });
}

// Each part of the rows is then halved twice.
TEST(CpuAgainstReference, NormBackwardOfManyRows) {
  run_trials(4, [](Trial& trial) {
    const Dims sizes{trial.between(2000, 4000), trial.between(1, 40)};
    check_norm_backward(trial, sizes, trial.pick({DType::F32, DType::F64}));
  });
}

}  // namespace
}  // namespace assay::testing
