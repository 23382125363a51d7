#include <gmock/gmock.h>

#include "harness/memory/pooled_buffer.hpp"
#include "harness/memory/workspace.hpp"
#include "system/worker.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

TEST(Workspace, FindsEachKindOfStrayWrite) {
  const Case test_case = scale_case("x=f32[2] out=f32[2]s[2]");
  Workspace workspace;
  const auto after_writing = [&](bool to_input, std::int64_t offset) {
    const Call& call = workspace.load(test_case);
    static_cast<float*>(to_input ? const_cast<void*>(call.inputs[0].data)
                                 : call.outputs[0].data)[offset] = 1;
    return workspace.find_stray_write().value_or("none");
  };
  EXPECT_EQ(after_writing(false, 2), "none");
  EXPECT_EQ(after_writing(false, 1), "wrote at element offset 1, between the elements of out");
  EXPECT_EQ(after_writing(false, 3), "wrote just past the end of out");
  EXPECT_EQ(after_writing(false, -1), "wrote 4 bytes before the start of out");
  EXPECT_EQ(after_writing(true, 0), "changed the input x");
}

TEST(Workspace, PutsAGuardPageAtEitherEnd) {
  const Case test_case = scale_case("x=f32[16]");
  for (const auto& [placement, offset] :
       {std::pair{Placement::AtEnd, 16}, std::pair{Placement::AtStart, -1}}) {
    Workspace workspace;
    const auto* outside =
        static_cast<const float*>(workspace.load(test_case, placement).inputs[0].data) + offset;
    EXPECT_THAT(workspace.describe_guard(outside).value_or(""), testing::EndsWith(" of x"));
    Worker reader(
        [&](const Channel&) { static_cast<void>(*static_cast<const volatile float*>(outside)); });
    EXPECT_EQ(reader.receive(Seconds(60)).text, "killed by SIGSEGV");
  }
}

TEST(PooledBuffer, IsPoisonedAgainForItsNextUser) {
  const Operand operand = dense_operand("scratch", {DType::F32, {3}});
  for (int use = 0; use < 2; ++use) {
    const PooledBuffer buffer(operand);
    EXPECT_TRUE(std::isnan(real_at(buffer.view(), 0)));
    EXPECT_FALSE(buffer.find_stray_write());
    std::fill_n(static_cast<float*>(buffer.view().data), 4, 0);
    EXPECT_EQ(buffer.find_stray_write(), "wrote just past the end of scratch");
  }
}

}  // namespace
}  // namespace assay
