#include <gtest/gtest.h>
#include <sys/mman.h>

#include <map>
#include <set>

#include "assay/elements.hpp"
#include "bench/suite.hpp"
#include "bench/timing/input_sets.hpp"
#include "bench/timing/traffic.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"
#include "system/shared_memory.hpp"
#include "tests/built_in.hpp"

namespace assay::bench {
namespace {

constexpr std::int64_t kCacheBytes = 1 << 16;

struct FilledRow {
  explicit FilledRow(const std::string& text)
      : test_case(parse_case(text)), layout(memory_layout_of(test_case, kCacheBytes)) {
    memory.grow_to(layout.bytes);
    mapping.emplace(memory.path(), layout.bytes, layout.input_bytes);
    input_sets = lay_out(test_case, layout, mapping->data());
    fill_input_sets(test_case, input_sets);
  }

  Case test_case;
  MemoryLayout layout;
  SharedMemory memory;
  std::optional<Mapping> mapping;
  std::vector<Call> input_sets;
};

std::vector<double> values_of(const TensorView& view) {
  std::vector<double> values(view.numel());
  for (std::int64_t i = 0; i < view.numel(); ++i) values[i] = real_at(view, i);
  return values;
}

TEST(Suites, CoverEveryOpAndGiveEachFamilyItsAwkwardRows) {
  std::set<std::string> names;
  std::map<std::string, int> misaligned, tiny;
  for (const Workload& workload : load_suite("nightly", built_in().ops)) {
    EXPECT_TRUE(names.insert(workload.info.name).second) << workload.info.name;
    const Operand& data = workload.test_case.inputs.front();
    misaligned[workload.info.family] += data.byte_offset != 0 ? 1 : 0;
    std::int64_t most_elements = 0;
    for (std::size_t i = 0; i < workload.test_case.operand_count(); ++i) {
      most_elements = std::max(most_elements, workload.test_case.operand(i).numel());
    }
    tiny[workload.info.family] += most_elements < 1000 ? 1 : 0;
  }
  for (const auto& [family, count] : misaligned) EXPECT_GT(count, 0) << family;
  for (const auto& [family, count] : tiny) EXPECT_GT(count, 0) << family;

  std::set<std::string> quick_ops, quick_families;
  for (const Workload& workload : load_suite("quick", built_in().ops)) {
    quick_ops.insert(workload.info.op);
    quick_families.insert(workload.info.family);
  }
  for (const Op* op : built_in().ops.all()) EXPECT_TRUE(quick_ops.contains(op->name)) << op->name;
  EXPECT_EQ(quick_families.size(), tiny.size());
}

TEST(Suites, GiveEachMisalignedRowAnAlignedTwin) {
  std::set<std::string> names;
  for (const Workload& workload : load_suite("nightly", built_in().ops))
    names.insert(workload.info.name);
  for (const std::string& name : names) {
    EXPECT_TRUE(names.contains(name.substr(0, name.find(" misaligned")))) << name;
  }
}

/// The bytes that a call must move, without the gigabytes that filling it would take.
std::int64_t moved_bytes(const Case& test_case) {
  const MemoryLayout layout = memory_layout_of(test_case, kCacheBytes);
  const std::shared_ptr<void> memory(mmap(nullptr, layout.bytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                                     [&](void* start) { munmap(start, layout.bytes); });
  const Call call = lay_out(test_case, layout, memory.get()).front();
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const std::vector<IndexRange> ranges = test_case.op->index_ranges(test_case, i);
    const TensorView& input = call.inputs[i];
    if (ranges.empty() || test_case.op->gather().table.empty()) continue;
    fill(test_case.inputs[i].values, ranges,
         {const_cast<void*>(input.data), input.dtype, input.sizes, input.strides});
  }
  const Traffic traffic = measure_traffic({&call, 1});
  return traffic.read_bytes + traffic.written_bytes;
}

TEST(Suites, GiveTheGpuLargeRowsOfEveryFamilyAndStartWithTheMainOnes) {
  std::map<std::string, std::string> cases;
  std::set<std::string> families, first_ops;
  for (const Workload& workload : load_suite("gpu", built_in().ops)) {
    const std::string& name = workload.info.name;
    EXPECT_TRUE(cases.emplace(name, workload.info.case_text).second) << name;
    families.insert(workload.info.family);
    if (cases.size() <= 12) first_ops.insert(workload.info.op);
    const std::int64_t bytes = moved_bytes(workload.test_case);
    EXPECT_GE(bytes, 250'000'000) << name;
    EXPECT_LE(bytes, 4'000'000'000) << name;
  }
  for (const Workload& workload : load_suite("nightly", built_in().ops)) {
    EXPECT_TRUE(families.contains(workload.info.family)) << workload.info.family;
    // A row's history goes by its name.
    const auto named = cases.try_emplace(workload.info.name, workload.info.case_text).first;
    EXPECT_EQ(named->second, workload.info.case_text);
  }
  for (const char* op : {"embedding_bag", "softmax", "sum", "cgf_softmax", "rms_norm",
                         "batch_index_select_dim0", "table_batched_embedding_bag"})
    EXPECT_TRUE(first_ops.contains(op)) << op;
}

TEST(InputSets, EndsWithTheValuesThatReplayWouldUse) {
  for (const char* text : {"softmax_backward grad=f32[3,5]+4:normal(1,0,1) "
                           "output=f32[3,5]:normal(2,0,1):forward dim=1",
                           "embedding_bag weight=f32[50,4]:normal(1,0,1) indices=i64[20]:index(2) "
                           "offsets=i64[4]:even"}) {
    const FilledRow row(text);
    Workspace workspace;
    const Call& replayed = workspace.load(row.test_case);
    EXPECT_NE(values_of(row.input_sets[0].inputs[1]), values_of(replayed.inputs[1]));
    swap_first_input_sets(row.input_sets);
    for (std::size_t i = 0; i < replayed.inputs.size(); ++i) {
      EXPECT_EQ(values_of(row.input_sets[0].inputs[i]), values_of(replayed.inputs[i]));
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(row.input_sets[0].inputs[i].data) % kBaseAlignment,
                row.test_case.inputs[i].byte_offset);
    }
  }
}

TEST(InputSets, ReachesMoreOfALargeTableThanTheCacheHolds) {
  const FilledRow row(
      "embedding_bag weight=f32[10000,64]:normal(1,0,1) indices=i64[32]:index(2) "
      "offsets=i64[1]:even");
  EXPECT_EQ(row.input_sets.front().inputs[0].data, row.input_sets.back().inputs[0].data);
  EXPECT_GT(measure_traffic(row.input_sets).working_set_bytes, 3 * kCacheBytes);
}

TEST(InputSets, CopiesTheTableWhenTheIndicesCannotVary) {
  const FilledRow row("embedding_bag weight=f32[4,2]:normal(1,0,1) indices=i64[1,4]:[0,1,1,3]");
  EXPECT_NE(values_of(row.input_sets[0].inputs[0]), values_of(row.input_sets[1].inputs[0]));
  EXPECT_EQ(values_of(row.input_sets[0].inputs[1]), values_of(row.input_sets[1].inputs[1]));
}

TEST(InputSets, ShareTheTablesOfAnUpdateAndCountOnlyItsRows) {
  const FilledRow row(
      "table_batched_embedding_bag_update weights=f32[1,4]:normal(1,0,1) weights=f32[9000,2] "
      "state=f32[1] state=f32[9000] grad=f32[1,6] indices=i64[4]:first(2,1) "
      "offsets=i64[3]:ragged(3,0,0) lr=1 optimizer=rowwise_adagrad");
  const Call &first = row.input_sets.front(), &last = row.input_sets.back();
  for (std::size_t i = 0; i < 4; ++i) EXPECT_EQ(first.outputs.at(i).data, last.outputs.at(i).data);
  EXPECT_EQ(values_of(first.outputs[0]), values_of(first.inputs[0]));
  EXPECT_EQ(measure_traffic(row.input_sets).written_bytes, (4 + 2 + 1 + 1) * 4);
}

TEST(Traffic, CountsOnlyWhatACallMustMove) {
  const auto traffic_of = [](const char* text) {
    return measure_traffic(FilledRow(text).input_sets);
  };

  const Traffic dense = traffic_of("sum self=f16[10,20]s[0,1]:normal(1,0,1) dim=[1]");
  EXPECT_EQ(dense.read_bytes, 20 * 2);
  EXPECT_EQ(dense.written_bytes, 10 * 2);
  EXPECT_EQ(dense.working_set_bytes, 2 * 60);

  // Three rows of 40 bytes are added, since the fourth is padding.
  EXPECT_EQ(traffic_of("embedding_bag weight=f32[9,10] indices=i32[1,4]:[0,1,1,3] padding_idx=3")
                .read_bytes,
            3 * 40 + 4 * 4);
  // Two distinct rows are copied.
  EXPECT_EQ(traffic_of("group_index_select_dim0 input_group=f32[9,10] indices_group=i32[3]:[1,1,3]")
                .read_bytes,
            2 * 40 + 3 * 4);
}

}  // namespace
}  // namespace assay::bench
