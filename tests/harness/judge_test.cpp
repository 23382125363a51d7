#include <gmock/gmock.h>

#include "harness/memory/workspace.hpp"
#include "harness/verdict/judge.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

Verdict verdict_on(const std::string& arguments, const std::vector<double>& values,
                   const Allowances& allowances = {}) {
  const Case test_case = scale_case(arguments);
  Workspace workspace;
  const Call& call = workspace.load(test_case);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) set_real(call.outputs[0], i, values[i]);
  return Judge(call, allowances).judge(NamedKernel("any"), call.results());
}

TEST(Judge, HoldsResultsToTheOpsBounds) {
  const Verdict passing = verdict_on("x=f32[2]:[1,2] factor=2", {2.125, 4});
  EXPECT_FALSE(passing.finding);
  EXPECT_EQ(passing.elements, 2);
  EXPECT_NEAR(passing.worst_error_share, 0.5, 1e-5);

  const Verdict failing = verdict_on("x=f32[4]:[1,2,3,4] factor=2", {2, 4.5, 7, 8});
  ASSERT_TRUE(failing.finding);
  EXPECT_EQ(failing.finding->kind, FailureKind::Value);
  EXPECT_EQ(failing.finding->where, "2 of 4 elements, in out[1:3]");
  EXPECT_EQ(failing.finding->worst->position, "out[2]");
}

TEST(Judge, TellsUnwrittenElementsFromNans) {
  EXPECT_EQ(verdict_on("x=f32[2]", {0}).finding->kind, FailureKind::Memory);
  EXPECT_EQ(verdict_on("x=f32[2]", {0, NAN}).finding->kind, FailureKind::Nan);
}

TEST(Judge, TakesFlushedInputsOnlyIfAllowed) {
  EXPECT_TRUE(verdict_on("x=f32[1]:[1e-40] factor=1e40", {0}).finding);
  EXPECT_FALSE(verdict_on("x=f32[1]:[1e-40] factor=1e40", {0}, {.ftz = true}).finding);
}

}  // namespace
}  // namespace assay
