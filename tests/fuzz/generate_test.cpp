#include <gmock/gmock.h>

#include <set>

#include "fuzz/generate/cases.hpp"
#include "fuzz/shrink/shrinker.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/traverse.hpp"
#include "harness/edit/values.hpp"
#include "harness/memory/workspace.hpp"
#include "ops/common/sliced_dims.hpp"
#include "tests/built_in.hpp"

namespace assay::fuzz {
namespace {

GeneratorConfig config_for(const Op& op, Tier tier, bool invalid = false) {
  return {&op, 7, tier, usable_dtypes(op, {}, {}), {}, invalid};
}

bool is_valid(const Case& test_case) {
  static Workspace workspace;
  try {
    validate_with_values(workspace.load(test_case));
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
}

std::vector<std::vector<std::byte>> input_bytes(const Case& test_case) {
  static Workspace workspace;
  std::vector<std::vector<std::byte>> bytes;
  std::ranges::transform(workspace.load(test_case).inputs, std::back_inserter(bytes), dense_bytes);
  return bytes;
}

TEST(Generators, GiveCasesThatAreWhatTheySayAndSurviveAsText) {
  for (const Op* each : built_in().ops.all()) {
    const Op& op = *each;
    for (std::uint64_t i = 0; i < 300; ++i) {
      const Case test_case = generate_case(config_for(op, Tier::Small, i % 3 == 0), i).value();
      const std::string text = to_string(test_case);
      ASSERT_EQ(is_valid(test_case), !test_case.expect_error) << text;
      ASSERT_EQ(to_string(parse_case(text)), text);
      ASSERT_EQ(input_bytes(parse_case(to_string(with_literals(test_case)))),
                input_bytes(test_case))
          << text;
    }
  }
}

TEST(Generators, ReachEveryRankAndWidthAndLongExtents) {
  std::set<int> ranks;
  std::set<std::int64_t> widths;
  std::set<std::pair<bool, bool>> long_extents;
  for (std::uint64_t i = 0; i < 150000; ++i) {
    const Case test_case =
        generate_case(config_for(built_in().ops.find("softmax"), Tier::Default), i).value();
    const Dims& sizes = test_case.inputs[0].sizes;
    ranks.insert(sizes.size());
    for (int d = 0; d < sizes.size(); ++d) {
      const bool is_sliced = contains(ops::sliced_dims(test_case, sizes.size()), d);
      if (is_sliced && sizes[d] <= 300) widths.insert(sizes[d]);
      if (sizes[d] > 65535) long_extents.emplace(is_sliced, d + 1 == sizes.size());
    }
  }
  EXPECT_EQ(ranks.size(), 9U);
  EXPECT_EQ(widths.size(), 301U);
  EXPECT_EQ(long_extents.size(), 4U);
}

TEST(Generators, GoPast2To31OrTo24RowsInEveryLargeCase) {
  for (const Op* each : built_in().ops.all()) {
    const Op& op = *each;
    int left_out = 0;
    for (std::uint64_t i = 0; i < 256; ++i) {
      const Case test_case = generate_case(config_for(op, Tier::Large), i).value();
      // A norm's gradient is huge only without a weight and a bias, which tie its rows together.
      if (op.has_signature && op.gradient_of && i % 64 == 63 && test_case.inputs.size() > 2) {
        EXPECT_LE(++left_out, 2) << op.name;
        continue;
      }
      std::int64_t reach = 0;
      for (std::size_t k = 0; k < test_case.operand_count(); ++k) {
        reach = std::max(reach,
                         i % 64 == 63 ? test_case.operand(k).numel() : test_case.operand(k).span());
      }
      const std::vector<Axis> axes = op.axes(test_case);
      const bool is_tall = i % 4 == 2 && std::ranges::max(axes, {}, &Axis::extent).extent > 1 << 24;
      EXPECT_TRUE(is_tall || reach > std::int64_t{1} << 31) << to_string(test_case);
    }
  }
}

TEST(Generators, GiveEveryModeAndIndexDTypeATallAndAHugeTableEarly) {
  for (const char* name : {"embedding_bag", "embedding_bag_backward"}) {
    GeneratorConfig generator = config_for(built_in().ops.find(name), Tier::Large);
    generator.support = {.needs_contiguous_inputs = true, .needs_contiguous_outputs = true};
    std::set<std::pair<std::string, DType>> tall, huge;
    for (std::uint64_t i = 0; i < 16; ++i) {
      const Case test_case = generate_case(generator, i).value();
      const std::vector<Axis> axes = test_case.op->axes(test_case);
      const std::int64_t rows = axes.back().extent, width = axes.front().extent;
      const std::pair variant{test_case.op->mode(test_case), test_case.find("indices")->dtype};
      if (rows > 1 << 24) tall.insert(variant);
      if (rows * width > std::int64_t{1} << 31) huge.insert(variant);
    }
    EXPECT_EQ(tall.size(), 8U) << name;
    EXPECT_EQ(huge.size(), 8U) << name;
  }
}

TEST(Generators, DrawTheSizesOfModelsInDefaultRuns) {
  std::set<std::int64_t> vocabularies;
  bool has_usual_bags = false;
  for (std::uint64_t i = 0; i < 100000; ++i) {
    const Dims logits = generate_case(config_for(built_in().ops.find("softmax"), Tier::Default), i)
                            ->inputs[0]
                            .sizes;
    if (logits.size() == 2 && logits[0] >= 8) vocabularies.insert(logits[1]);
    const Dims bags =
        generate_case(config_for(built_in().ops.find("embedding_bag"), Tier::Default), i)
            ->outputs[0]
            .sizes;
    has_usual_bags = has_usual_bags || bags == Dims{512, 128};
  }
  EXPECT_THAT(vocabularies, testing::IsSupersetOf({32000, 50257, 128256}));
  EXPECT_TRUE(has_usual_bags);
}

TEST(Generators, GiveClaimedCasesThatSurviveAsText) {
  for (const Op* op : built_in().ops.all()) {
    GeneratorConfig generator = config_for(*op, Tier::Small);
    generator.support.claims = {true, true, true};
    for (std::uint64_t i = 0; i < 200; ++i) {
      const Case test_case = generate_case(generator, i).value();
      ASSERT_EQ(to_string(parse_case(to_string(test_case))), to_string(test_case));
      Workspace workspace;
      const Call& call = workspace.load_for_kernel(test_case);
      for (std::size_t k = 0; k < call.inputs.size(); ++k)
        ASSERT_EQ(dense_bytes(call.inputs[k]), input_bytes(test_case)[k]) << to_string(test_case);
    }
  }
}

// A kernel may widen each table's start, and still overflow within a table.
TEST(Generators, GoPast2To31WithinOneTableOfABatch) {
  std::int64_t largest = 0;
  for (std::uint64_t i = 63; i < 2000; i += 64) {
    const Case test_case =
        generate_case(config_for(built_in().ops.find("batch_index_select_dim0"), Tier::Large), i)
            .value();
    largest = std::max(largest, test_case.option<IntList>("input_rows")[0] *
                                    test_case.option<IntList>("input_columns")[0]);
  }
  EXPECT_GT(largest, std::int64_t{1} << 31);
}

TEST(Shrinker, KeepsOnlyWhatTheFailureNeeds) {
  const Case original = parse_case(
      "embedding_bag weight=f32[50,40]s[1,53]+8:normal(1,0,1) indices=i32[90]+4:index(2) "
      "offsets=i32[8]:ragged(3,0.2,1) mode=1 include_last_offset=true padding_idx=60");
  const Case shrunk = shrink(original, [](const Case& test_case) -> std::optional<bool> {
    const Operand& weight = test_case.inputs[0];
    // The fuzzer, too, refuses a candidate that leaves indices in no bag.
    Workspace workspace;
    return is_valid(test_case) && !test_case.op->is_disputed(workspace.load(test_case)) &&
           weight.sizes[1] % 16 == 8 && weight.byte_offset != 0 &&
           test_case.outputs[0].numel() > 0 && test_case.inputs[1].numel() >= 2;
  });
  EXPECT_EQ(to_string(shrunk),
            "embedding_bag weight=f32[1,8]+4:[0*8] indices=i64[2]:[0,0] offsets=i64[1]:[0]");
}

}  // namespace
}  // namespace assay::fuzz
