#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <typeinfo>
#include <vector>

#include "assay/cpu.hpp"
#include "assay/reference.hpp"

// Negative strides, which LibTorch cannot express, crossed with the sizes at which the indexed
// kernels change path: long bags, wide panels, tables of many windows, and several threads.
namespace assay {
namespace {

class IndexedKernels : public testing::Test {
 protected:
  void TearDown() override {
    cpu::use_target("");
    omp_set_num_threads(threads_);
  }

  std::int64_t draw(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  std::int64_t pick(const Dims& choices) { return choices[draw(0, choices.size() - 1)]; }
  DType any_float() { return kFloatDTypes[draw(0, 3)]; }
  DType any_index() { return draw(0, 1) == 0 ? DType::I32 : DType::I64; }

  OutputView allocate(const TensorType& type) {
    OutputView view{nullptr, type.dtype, type.sizes, type.sizes};
    std::int64_t extent = 1;
    std::int64_t origin = draw(0, 15);
    for (int d = view.rank() - 1; d >= 0; --d) {
      view.strides[d] = extent * pick({1, 1, 1, 1, 1, 1, -1, 2, -2});
      extent = std::abs(view.strides[d]) * std::max<std::int64_t>(view.sizes[d], 1);
      if (view.strides[d] < 0) origin += extent + view.strides[d];
    }
    view.data = buffers_.emplace_back((extent + 15) * size_of(type.dtype), 0x55).data();
    view.data = view.address(origin);
    return view;
  }

  /// Small and not negative: sums are exact, and means have no cancellation.
  OutputView values(DType dtype, const Dims& sizes) {
    OutputView view = allocate({dtype, sizes});
    for (std::int64_t i = 0; i < view.numel(); ++i) set_real(view, i, draw(0, 7));
    if (draw(0, 9) == 0) view.strides[view.rank() - 1] = 0;
    return view;
  }

  OutputView row_numbers(DType dtype, const Dims& sizes, std::int64_t rows) {
    const OutputView view = allocate({dtype, sizes});
    const std::int64_t hot = draw(0, 1) == 0 ? -1 : draw(0, rows - 1);
    for (std::int64_t i = 0; i < view.numel(); ++i) {
      set_integer(view, i, hot >= 0 && draw(0, 3) > 0 ? hot : draw(0, rows - 1));
    }
    return view;
  }

  Bags any_bags(std::int64_t rows, std::int64_t entries) {
    Bags bags{.padding_idx = draw(0, 2) == 0 ? draw(0, rows - 1) : -1};
    const std::int64_t count = std::min(pick({1, 2, 7, 600}), entries + 1);
    if (draw(0, 3) == 0) {
      bags.indices = row_numbers(any_index(), {count, entries / count + 1}, rows);
      return bags;
    }
    bags.indices = row_numbers(any_index(), {entries}, rows);
    bags.include_last_offset = draw(0, 1) == 0;
    std::vector<std::int64_t> starts{0};
    while (std::ssize(starts) < count) starts.push_back(draw(0, entries));
    std::ranges::sort(starts);
    const OutputView offsets = allocate({any_index(), {count}});
    for (std::int64_t i = 0; i < count; ++i) set_integer(offsets, i, starts[i]);
    bags.offsets = offsets;
    return bags;
  }

  /// `bind(op, outputs)` gives the op its outputs. Results agree with the reference, up to the
  /// rounding of a mean if `rounded`, and are the same on any number of threads.
  template <class Op, class Bind>
  void check(Op op, bool rounded, const Bind& bind) {
    const auto run_with = [&](void (*run)(const Op&)) {
      std::vector<OutputView> outputs;
      for (const TensorType& type : output_types(op)) outputs.push_back(allocate(type));
      bind(op, outputs);
      run(op);
      return outputs;
    };
    const std::vector<OutputView> expected = run_with(reference::run);
    for (const std::string& target : cpu::targets()) {
      SCOPED_TRACE(target);
      cpu::use_target(target);
      omp_set_num_threads(1);
      const std::vector<OutputView> alone = run_with(cpu::run);
      omp_set_num_threads(2);
      const std::vector<OutputView> shared = run_with(cpu::run);
      for (std::size_t k = 0; k < expected.size(); ++k) {
        const double unit = size_of(expected[k].dtype) == 2 ? 0x1p-7 : 0x1p-17;
        const double tolerance = rounded && is_float(expected[k].dtype) ? unit : 0;
        ASSERT_EQ(first_difference(alone[k], expected[k], tolerance), -1) << "output " << k;
        ASSERT_EQ(first_difference(shared[k], alone[k], 0), -1) << "output " << k;
      }
    }
  }

  static std::int64_t first_difference(const TensorView& got, const TensorView& expected,
                                       double tolerance) {
    for (std::int64_t i = 0, count = got.numel(); i < count; ++i) {
      const double a = real_at(got, i);
      const double b = real_at(expected, i);
      if (std::isnan(a) && std::isnan(b)) continue;
      if (a != b && !(std::abs(a - b) <= tolerance * b)) return i;
    }
    return -1;
  }

  struct Shape {
    std::int64_t rows, columns, entries;
  };

  /// Calls `body(shape)` for each of `rounds` seeded shapes, large in at most two extents.
  template <class Body>
  void sweep(int rounds, const Body& body) {
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      SCOPED_TRACE(round);
      random_.seed(round);
      buffers_.clear();
      const std::array<Shape, 8> shapes{{{draw(1, 9), draw(0, 150), draw(0, 30)},
                                         {draw(1, 9), draw(0, 150), draw(0, 30)},
                                         {draw(1, 9), draw(0, 20), draw(0, 300)},
                                         {draw(1, 9), draw(0, 20), draw(0, 300)},
                                         {draw(1, 9), draw(0, 70), draw(0, 300)},
                                         {draw(1, 50), draw(0, 9), draw(1000, 6000)},
                                         {draw(1000, 3000), draw(1, 9), draw(0, 4000)},
                                         {draw(1, 3), draw(1020, 1100), draw(0, 4)}}};
      body(shapes[round % shapes.size()]);
    }
  }

 private:
  std::mt19937_64 random_;
  std::deque<std::vector<char>> buffers_;
  int threads_ = omp_get_max_threads();
};

constexpr int kRounds = 160;

TEST_F(IndexedKernels, BagsAndTheirGradientsMatchTheReference) {
  sweep(kRounds, [&](const Shape& shape) {
    const DType dtype = any_float();
    const BagMode mode = to_bag_mode(draw(0, 2));
    const bool mean = mode == BagMode::Mean;
    const bool by_frequency = draw(0, 2) == 0;
    const OutputView weight = values(dtype, {shape.rows, shape.columns});
    for (std::int64_t i = 0; mode == BagMode::Max && i < weight.numel(); i += draw(1, 9)) {
      set_real(weight, i, NAN);
    }
    const Bags bags = any_bags(shape.rows, shape.entries);
    std::optional<TensorView> scales;
    if (mode == BagMode::Sum && draw(0, 1) == 0) scales = values(dtype, bags.indices.sizes);
    const TensorView grad = values(dtype, {bags.count(), shape.columns});

    TensorView winners;
    check(EmbeddingBag{weight, bags, mode, scales}, mean, [&](auto& op, const auto& out) {
      op = {weight, bags, mode, scales, out[0], out[1], out[2], out[3]};
      winners = out[3];
    });
    check(EmbeddingBagBackward{grad, bags, shape.rows, mode, by_frequency, scales, winners},
          mean || by_frequency, [](auto& op, const auto& out) { op.grad_weight = out[0]; });
    check(EmbeddingBagPerSampleWeightsBackward{grad, weight, bags}, false,
          [](auto& op, const auto& out) { op.grad_per_sample_weights = out[0]; });
    if (mode == BagMode::Max) return;
    check(EmbeddingBagSparseBackward{grad, bags, shape.rows, mode, scales}, mean,
          [](auto& op, const auto& out) {
            op.rows = out[0];
            op.values = out[1];
            op.count = out[2];
          });
  });
}

TEST_F(IndexedKernels, BatchSelectAndItsGradientMatchTheReference) {
  sweep(kRounds, [&](const Shape& shape) {
    const bool permuted = draw(0, 1) == 0;
    const std::int64_t tables = pick({1, 2, 3, shape.entries < 5 ? 140 : 4});
    const DType index = any_index();
    std::vector<std::int64_t> counts;
    std::vector<std::int64_t> rows;
    std::vector<std::int64_t> columns;
    std::int64_t input_size = 0;
    for (std::int64_t t = 0; t < tables; ++t) {
      counts.push_back(permuted ? shape.entries : draw(0, shape.entries));
      rows.push_back(draw(1, shape.rows));
      columns.push_back(draw(0, shape.columns / (tables > 4 ? 16 : 1)));
      input_size += rows.back() * columns.back();
    }
    const OutputView indices = allocate({index, {std::reduce(counts.begin(), counts.end())}});
    const TableBatch batch{indices, counts, rows, columns, permuted};
    for_each_table(batch, [&](const TableSpan& table) {
      for (std::int64_t i = 0; i < table.num_indices; ++i) {
        set_integer(indices, table.index_start + i, draw(0, table.rows - 1));
      }
    });
    const BatchIndexSelect forward{values(any_float(), {input_size}), batch};
    check(forward, false, [](auto& op, const auto& out) { op.out = out[0]; });
    check(BatchIndexSelectBackward{values(any_float(), output_types(forward)[0].sizes), batch},
          false, [](auto& op, const auto& out) { op.grad_inputs = out[0]; });
  });
}

TEST_F(IndexedKernels, GroupSelectAndItsGradientMatchTheReference) {
  sweep(kRounds, [&](const Shape& shape) {
    std::vector<TensorView> inputs;
    std::vector<TensorView> indices;
    std::vector<TensorView> grads;
    std::vector<std::int64_t> rows;
    for (std::int64_t k = draw(0, 3); k > 0; --k) {
      const std::array<Dims, 3> forms{{{shape.rows},
                                       {shape.rows, draw(0, shape.columns)},
                                       {shape.rows, draw(1, 2), shape.columns / 4, draw(1, 3)}}};
      Dims sizes = forms[draw(0, 2)];
      inputs.push_back(values(any_float(), sizes));
      sizes[0] = draw(0, shape.entries);
      grads.push_back(values(any_float(), sizes));
      indices.push_back(row_numbers(any_index(), {sizes[0]}, shape.rows));
      rows.push_back(shape.rows);
    }
    check(GroupIndexSelect{inputs, indices}, false,
          [](auto& op, const auto& out) { op.out = out; });
    check(GroupIndexSelectBackward{grads, indices, rows}, false,
          [](auto& op, const auto& out) { op.grad_input_group = out; });
  });
}

TEST_F(IndexedKernels, OutputsThatAreStreamedAreRight) {
  constexpr std::int64_t kRows = 33000;
  std::vector<std::int64_t> indices(kRows);
  for (std::int64_t& row : indices) row = draw(0, 1) == 0 ? draw(0, 9999) : draw(20000, kRows - 1);
  const TensorView index_view = contiguous_view(indices.data(), DType::I64, {kRows});
  const Bags bags{contiguous_view(indices.data(), DType::I64, {kRows, 1})};
  const std::array counts{kRows};

  for (const std::int64_t columns : {64, 67}) {
    const std::int64_t size = kRows * columns;
    std::vector<double> in(size);
    std::iota(in.begin(), in.end(), 1);
    std::vector<double> gathered(size);
    std::vector<double> scattered(size);
    std::vector<std::int64_t> winners(size);
    for (std::int64_t i = 0; i < size; ++i) {
      winners[i] = indices[i / columns];
      gathered[i] = in[winners[i] * columns + i % columns];
      scattered[winners[i] * columns + i % columns] += in[i];
    }
    // Rows of 64 are whole cache lines, and the others start anywhere in one.
    std::vector<double> buffer(size + 16);
    double* out = buffer.data() + 1;
    while ((reinterpret_cast<std::uintptr_t>(out) % 64 == 0) != (columns == 64)) ++out;
    const auto expect = [&](const auto& op, const std::vector<double>& expected) {
      std::ranges::fill(buffer, -1);
      cpu::run(op);
      EXPECT_TRUE(std::equal(expected.begin(), expected.end(), out) && out[-1] == -1 &&
                  out[size] == -1)
          << typeid(op).name() << " with " << columns << " columns";
    };
    const std::array widths{columns};
    const TensorView matrix = contiguous_view(in.data(), DType::F64, {kRows, columns});
    const OutputView table = contiguous_view(out, DType::F64, {kRows, columns});
    expect(BatchIndexSelect{contiguous_view(in.data(), DType::F64, {size}),
                            {index_view, counts, counts, widths},
                            contiguous_view(out, DType::F64, {size})},
           gathered);
    expect(
        EmbeddingBagBackward{
            .grad = matrix, .bags = bags, .num_weights = kRows, .grad_weight = table},
        scattered);
    expect(EmbeddingBagBackward{.grad = matrix,
                                .bags = bags,
                                .num_weights = kRows,
                                .mode = BagMode::Max,
                                .max_indices =
                                    contiguous_view(winners.data(), DType::I64, {kRows, columns}),
                                .grad_weight = table},
           scattered);
  }
}

TEST_F(IndexedKernels, MaxNamesRowsPast32Bits) {
  constexpr std::int64_t kRows = std::int64_t{1} << 40;
  constexpr std::int64_t kColumns = 20;
  const std::vector<float> row(kColumns, 1);
  const std::array<std::int64_t, 4> indices{kRows - 1, 0, kRows - 2, 1};
  EmbeddingBag op{.weight = {row.data(), DType::F32, {kRows, kColumns}, {0, 1}},
                  .bags = {contiguous_view(indices.data(), DType::I64, {2, 2})},
                  .mode = BagMode::Max};
  const auto types = output_types(op);
  op = {op.weight,          op.bags,           op.mode, {}, allocate(types[0]), allocate(types[1]),
        allocate(types[2]), allocate(types[3])};
  cpu::run(op);
  for (std::int64_t i = 0; i < 2 * kColumns; ++i)
    EXPECT_EQ(integer_at(op.max_indices, i), indices[i / kColumns * 2]);
}

TEST_F(IndexedKernels, AMillionEqualTermsStayAccurate) {
  constexpr std::int64_t kCount = 1'000'000;
  const float tenth = 0.1F;
  const std::int64_t zero = 0;
  const TensorView zeros{&zero, DType::I64, {kCount, 1}, {0, 0}};
  const TensorView tenths{&tenth, DType::F32, {kCount, 1}, {0, 0}};
  const double exact = kCount * double{tenth};
  for (const BagMode mode : {BagMode::Sum, BagMode::Max}) {
    float sum = 0;
    cpu::run(EmbeddingBagBackward{.grad = tenths,
                                  .bags = {zeros},
                                  .num_weights = 1,
                                  .mode = mode,
                                  .max_indices = zeros,
                                  .grad_weight = contiguous_view(&sum, DType::F32, {1, 1})});
    EXPECT_NEAR(sum, exact, 128 * 0x1p-24 * exact);
  }
}

}  // namespace
}  // namespace assay
