#include <fmt/format.h>
#include <gmock/gmock.h>

#include "assay/cuda_sim.hpp"
#include "backends/builtin/core_struct.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "tests/built_in.hpp"

// How many launches an op takes, and how it shares out its work.
namespace assay {
namespace {

using testing::ElementsAre;

std::vector<cuda::sim::LaunchRecord> simulate(const std::string& text,
                                              const cuda::sim::Options& options = {}) {
  const Case test_case = parse_case(text);
  Workspace workspace;
  return cuda::sim::run(to_any_op(workspace.load(test_case)), options);
}

/// Without their template arguments.
std::vector<std::string> launches_of(const std::string& text) {
  std::vector<std::string> names;
  for (const auto& launch : simulate(text)) {
    const std::string& name = cuda::sim::kernel_variants().at(launch.variant);
    names.push_back(name.substr(0, name.find('<')));
  }
  return names;
}

// Keys from 256 to 65,535 take two passes of the sort, and one block sorts up to 4,096 entries.

TEST(Launches, OfTheSortAreOneForEachPassAndOneMore) {
  const auto of_entries = [](int count) {
    return launches_of(fmt::format(
        "embedding_bag_backward grad=f32[1,1]:[1] indices=i64[1,{}]:index(2) num_weights=300",
        count));
  };
  EXPECT_THAT(of_entries(4096), ElementsAre("ListBagEntries", "PlaceEntries", "FindStarts",
                                            "AddUpRows", "AddUpRows"));
  EXPECT_THAT(of_entries(4097),
              ElementsAre("ListBagEntries", "CountDigits", "PlaceEntries", "PlaceEntries",
                          "FindStarts", "AddUpRows", "AddUpRows"));
}

TEST(Launches, OfTheMaxGradientAreOneForEachPassAndTwoMore) {
  const auto of_bags = [](int count) {
    return launches_of(fmt::format(
        "embedding_bag_backward grad=f32[{0},64]:normal(1,0,1) indices=i64[{0},1]:index(2) "
        "num_weights=1024 mode=2 max_indices=i64[{0},64]:index(3)",
        count));
  };
  EXPECT_THAT(of_bags(64), ElementsAre("ListWinners", "PlaceEntries", "AddUpWinners"));
  EXPECT_THAT(of_bags(65), ElementsAre("ListWinners", "PlaceEntries", "PlaceEntries",
                                       "PlaceEntries", "AddUpWinners"));
}

TEST(Launches, OfBagsThatCannotBeLongAreOne) {
  EXPECT_THAT(
      launches_of("embedding_bag weight=f32[9,4]:normal(1,0,1) indices=i64[8,256]:index(2)"),
      ElementsAre("PoolBags"));
}

TEST(Launches, ShareALongBagBetweenBlocks) {
  const std::string bag = " indices=i64[4096]:index(2) offsets=i64[2]:[0,4096]";
  const std::string table = "=f32[9,128]:normal(1,0,1)", grad = " grad=f32[1,128]:normal(3,0,1)";
  const auto ops = {
      "embedding_bag include_last_offset=true weight" + table,
      "embedding_bag include_last_offset=true mode=2 weight" + table,
      "embedding_bag_per_sample_weights_backward include_last_offset=true weight" + table + grad,
      "table_batched_embedding_bag weights" + table,
      "table_batched_embedding_bag_per_sample_weights_backward weights" + table + grad,
      "table_batched_embedding_bag_update lr=0.1 weights" + table + grad,
      std::string("quantized_embedding_bag bits=8 weights=u8[9,264]:bits(1)")};
  for (const std::string& op : ops) {
    const auto launches = simulate(op + bag, {.counts_sectors = true});
    const auto heaviest =
        std::ranges::max(launches, {}, &cuda::sim::LaunchRecord::requested_sectors);
    // No warp has more than a sixteenth of the entries, and a few partial sums.
    EXPECT_LT(heaviest.busiest_warp_sectors * 10, heaviest.requested_sectors) << op;
    EXPECT_GT(heaviest.blocks, 1) << op;
  }
}

TEST(Launches, OfLongBagsWithBadOffsetsReadNoStaleScratch) {
  const std::string bags = " indices=i64[1500]:index(2) offsets=i64[5]:[0,1400,10,700,1500]";
  for (const char* op : {"embedding_bag mode=2 weight", "table_batched_embedding_bag weights"})
    EXPECT_THROW(simulate(op + ("=f32[9,4]:normal(1,0,1)" + bags)), InvalidArgument) << op;
}

}  // namespace
}  // namespace assay
