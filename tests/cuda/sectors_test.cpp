#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstdlib>

#include "assay/cuda_sim.hpp"
#include "backends/builtin/core_struct.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "tests/built_in.hpp"

// The benchmarks' shapes, scaled down with the device. Each is held against the traffic that its
// algorithm cannot do without, which is worked out here from the shape alone.
namespace assay {
namespace {

constexpr double kSector = 32;
constexpr double kMostExcess = 1.15;

void expect_economy(const std::string& text, double needed_bytes) {
  const Case test_case = parse_case(text);
  Workspace workspace;
  double requested = 0;
  std::string launches;
  for (const auto& launch : cuda::sim::run(to_any_op(workspace.load(test_case)),
                                           {.processors = 4, .counts_sectors = true})) {
    requested += launch.requested_sectors;
    launches += fmt::format("\n{:>8} {}", launch.requested_sectors,
                            cuda::sim::kernel_variants().at(launch.variant));
  }
  const double ratio = requested * kSector / needed_bytes;
  EXPECT_LE(ratio, kMostExcess) << text << launches;
  // Far fewer would mean that the count, or the need, is wrong.
  EXPECT_GE(ratio, 0.85) << text << launches;
  if (std::getenv("ASSAY_SHOW_SECTORS") != nullptr) fmt::print("{:.3f}  {:.150}\n", ratio, text);
}

struct Data {
  std::string dtype = "f32";
  bool misaligned = false;

  int size() const { return size_of(find_dtype(dtype)); }

  std::string layout(std::string_view name, const Dims& sizes) const {
    return fmt::format("{}={}{}{} ", name, dtype, to_string(sizes),
                       misaligned ? fmt::format("+{}", size()) : "");
  }

  std::string input(std::string_view name, const Dims& sizes) const {
    std::string text = layout(name, sizes);
    return text.insert(text.size() - 1, ":uniform(1,-1,1)");
  }

  /// Of the sectors that a row lies in, on average, when it is moved by itself.
  double row_bytes(std::int64_t columns) const {
    const std::int64_t bytes = columns * size();
    if (bytes % 32 == 0) return bytes + (misaligned ? kSector : 0);
    return bytes + kSector - (misaligned ? size() : bytes & -bytes);
  }
};

const Data kF32, kBF16{"bf16"}, kMisaligned{"f32", true};

struct Slices {
  Dims sizes;
  int dim;
  /// 1 where a slice fits the registers of its team.
  int reads;
  Data data = kF32;

  double bytes() const { return product(sizes) * data.size(); }
  std::string input(std::string_view name) const { return data.input(name, sizes); }
};

const std::vector<Slices> kSlices{{{512, 64}, 1, 1},
                                  {{32, 1024}, 1, 1},
                                  {{8, 4096}, 1, 1},
                                  {{2, 50257}, 1, 2},
                                  {{1, 131072}, 1, 2},
                                  {{4096, 8}, 1, 1},
                                  {{1024, 64}, 0, 2},
                                  {{2, 3, 64, 64}, 1, 1},
                                  {{512, 64}, 1, 1, kBF16},
                                  {{32, 1024}, 1, 1, kBF16},
                                  {{2, 50257}, 1, 2, kBF16},
                                  {{1024, 128}, 0, 2, kBF16},
                                  {{2, 50257}, 1, 2, kMisaligned},
                                  {{512, 512}, 0, 2, kMisaligned}};

TEST(Sectors, OfSoftmaxAndItsGradient) {
  for (const Slices& s : kSlices) {
    const std::string out = s.data.layout("out", s.sizes),
                      gradient = s.data.layout("grad_input", s.sizes);
    for (const char* op : {"softmax", "cgf_softmax"}) {
      expect_economy(fmt::format("{} {}dim={} {}", op, s.input("self"), s.dim, out),
                     (s.reads + 1) * s.bytes());
    }
    expect_economy(fmt::format("softmax_backward {}{}dim={} {}", s.input("grad"), s.input("output"),
                               s.dim, gradient),
                   (2 * s.reads + 1) * s.bytes());
  }
}

TEST(Sectors, OfReductions) {
  for (const Slices& s : kSlices) {
    const double reduced = s.bytes() / s.sizes[s.dim];
    expect_economy(fmt::format("sum {}dim=[{}]", s.input("self"), s.dim), s.bytes() + reduced);
    expect_economy(fmt::format("broadcasted_reduce {}dim={} {}", s.input("self"), s.dim,
                               s.data.layout("out", s.sizes)),
                   2 * s.bytes());
  }
  expect_economy("amax " + kF32.input("self", {16, 16, 196}) + "dim=[0,2]", 4 * 16 * 16 * 196);
  expect_economy("sum_backward " + kF32.input("grad", {32}) + "input_sizes=[32,1024] dim=[1]",
                 4 * 32 * 1024);
  expect_economy("amax_backward " + kF32.input("grad", {32}) + kF32.input("self", {32, 1024}) +
                     kF32.input("result", {32}) + "dim=[1]",
                 2 * 4 * 32 * 1024);
}

constexpr int kIndex = 8, kEntry = 16;

/// Entries are listed, and each 8-bit pass of the sort reads them, counts them and scatters them. A
/// count is a second read, or from the second pass of several blocks on, an atomic addition.
double sort_bytes(std::int64_t entries, std::int64_t keys) {
  const int passes = (std::bit_width(static_cast<std::uint64_t>(keys)) + 7) / 8;
  const double later_count = entries > 4096 ? kSector : kEntry;
  return entries * (kIndex + 2 * kEntry + passes * (kEntry + kSector) + (passes - 1) * later_count);
}

/// The start of each row is written and read. Each entry and its row are read, and each row
/// written.
double scatter_bytes(std::int64_t entries, std::int64_t rows, double row_bytes) {
  return entries * (kEntry + row_bytes) + rows * (2 * kIndex + row_bytes);
}

struct Bag {
  std::int64_t columns;
  int length;
  Data data = kF32;
  std::int64_t bags = 128;
  std::int64_t rows = 6000;

  std::int64_t entries() const { return bags * length; }
  double row() const { return data.row_bytes(columns); }
  double index_bytes() const { return (entries() + bags) * kIndex; }
  std::string table() const { return data.input("weight", {rows, columns}); }
  std::string grad() const { return data.input("grad", {bags, columns}); }

  std::string lookups(std::string_view pattern = "index(2)",
                      std::string_view offsets = "even") const {
    return fmt::format("indices=i64[{}]:{} offsets=i64[{}]:{} ", entries(), pattern, bags, offsets);
  }
};

TEST(Sectors, OfEmbeddingBag) {
  for (const Bag& bag : std::vector<Bag>{{64, 1},
                                         {64, 20},
                                         {128, 40},
                                         {36, 40},
                                         {64, 40, kBF16},
                                         {36, 40, kBF16},
                                         {128, 40, kBF16},
                                         {64, 40, {"f64"}},
                                         {64, 40, kMisaligned},
                                         {128, 40, kMisaligned}}) {
    const std::string operands = bag.table() + bag.data.layout("output", {bag.bags, bag.columns});
    const double bytes = (bag.entries() + bag.bags) * bag.row() + 2 * bag.index_bytes();
    expect_economy("embedding_bag " + operands + bag.lookups(), bytes);
    if (bag.length == 1) continue;
    expect_economy("embedding_bag " + operands + bag.lookups("zipf(2,1.15)", "ragged(3,0.01,1)"),
                   bytes);
    expect_economy("embedding_bag " + operands + bag.lookups() + "mode=2",
                   bytes + bag.bags * bag.columns * kIndex);
  }
}

TEST(Sectors, OfEmbeddingBagGradients) {
  for (const Bag& bag : std::vector<Bag>{{64, 20}, {64, 20, kBF16}, {64, 20, kMisaligned}}) {
    const std::string rows = fmt::format("num_weights={} ", bag.rows);
    const std::string dense = "embedding_bag_backward " + bag.grad() + rows +
                              bag.data.layout("grad_weight", {bag.rows, bag.columns});
    const double bytes =
        sort_bytes(bag.entries(), bag.rows) + scatter_bytes(bag.entries(), bag.rows, bag.row());
    expect_economy(dense + bag.lookups(), bytes);
    expect_economy(dense + bag.lookups("zipf(2,1.15)"), bytes);
    // A mean writes a factor for each entry, and looks it up.
    expect_economy(dense + bag.lookups() + "mode=1", bytes + bag.entries() * (kEntry + kSector));

    // A maximum sorts single elements, and each is then read and written by itself.
    const std::int64_t elements = bag.bags * bag.columns;
    expect_economy(dense + bag.lookups() +
                       fmt::format("mode=2 max_indices=i64[{},{}]:index(6)", bag.bags, bag.columns),
                   sort_bytes(elements, bag.rows * bag.columns) +
                       elements * (kEntry + 2 * kSector) + bag.rows * bag.row());

    // Entries and factors are written and read, and the entries once more for the row numbers.
    expect_economy("embedding_bag_sparse_backward " + bag.grad() + rows + bag.lookups(),
                   bag.bags * bag.row() + bag.entries() * (bag.row() + 2 * kIndex + 5 * kEntry));
    expect_economy(
        "embedding_bag_per_sample_weights_backward " + bag.grad() + bag.table() + bag.lookups(),
        (bag.entries() + bag.bags) * bag.row() + bag.index_bytes() +
            bag.entries() * bag.data.size());
  }
}

TEST(Sectors, OfSelectsAndTheirGradients) {
  struct Tables {
    std::int64_t rows, lookups;
    std::vector<std::int64_t> widths;
    Data data = kF32;
    bool permuted = false;
  };
  std::vector<std::int64_t> mixed;
  for (int t = 0; t < 12; ++t) mixed.push_back(1 + t * 163 % 300);
  const std::vector<std::int64_t> alike(4, 128);

  for (const Tables& t : std::vector<Tables>{{100, 2048, {128, 128}},
                                             {512, 512, {512, 512}},
                                             {250, 128, mixed},
                                             {100, 512, alike, kF32, true},
                                             {250, 128, mixed, kF32, true},
                                             {100, 512, alike, kBF16},
                                             {100, 512, alike, kMisaligned}}) {
    const auto count = std::ssize(t.widths);
    std::int64_t width = 0;
    double forward = 0, backward = sort_bytes(count * t.lookups, count * (t.rows + 1));
    for (const std::int64_t columns : t.widths) {
      // Tables of mixed widths lie end to end, so their rows start anywhere.
      const double row = t.widths == mixed ? columns * 4 + kSector - 4 : t.data.row_bytes(columns);
      width += columns;
      forward += t.lookups * (kIndex + 2 * row);
      backward += scatter_bytes(t.lookups, t.rows, row);
    }
    const std::string batch = fmt::format(
        "indices=i64[{0}]:index(2) input_num_indices=[{1}*{2}] input_rows=[{3}*{2}] "
        "input_columns=[{4}] permute_output_dim_0_1={5}",
        count * t.lookups, t.lookups, count, t.rows, fmt::join(t.widths, ","), t.permuted);
    const Dims stored{t.rows * width}, gathered{t.lookups * width};
    expect_economy("batch_index_select_dim0 " + t.data.input("inputs", stored) +
                       t.data.layout("out", gathered) + batch,
                   forward);
    expect_economy("batch_index_select_dim0_backward " + t.data.input("grad", gathered) +
                       t.data.layout("grad_inputs", stored) + batch,
                   backward);
  }
}

}  // namespace
}  // namespace assay
