#include "harness/verdict/judge.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

/// The verdict on a kernel that returns `values` as its first output.
Verdict verdict_on(const std::string& text, const std::vector<double>& values,
                   const Allowances& allowances = {}) {
  const Case test_case = parse_case(text);
  Workspace workspace;
  const Call& call = workspace.load(test_case);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) set_real(call.outputs[0], i, values[i]);
  return Judge(call, allowances)
      .judge(*built_in().backends.load({"libtorch"}, {}, built_in().ops)[0], {call.outputs[0]});
}

std::string kind_on(const std::string& text, const std::vector<double>& values,
                    const Allowances& allowances = {}) {
  const Verdict verdict = verdict_on(text, values, allowances);
  if (verdict.finding) return std::string(name_of(verdict.finding->kind));
  return verdict.unproven_elements > 0 ? "unproven" : "right";
}

TEST(Judge, IsExactWhereTheAnswerIs) {
  EXPECT_EQ(kind_on("sum self=f32[3000]:const(1)", {3000}), "right");
  EXPECT_EQ(kind_on("sum self=f32[3000]:const(1)", {std::nextafter(3000.0F, 0.0F)}), "value");
  EXPECT_EQ(kind_on("amax self=f32[2]:[-inf,-inf]", {-3.4e38}), "nan");
  EXPECT_EQ(kind_on("amax self=f32[2]:[1,nan]", {1}), "nan");
}

TEST(Judge, AllowsOneRoundingWithTiesEitherWay) {
  EXPECT_EQ(kind_on("sum self=bf16[2]:[256,1]", {256}), "right");
  EXPECT_EQ(kind_on("sum self=bf16[2]:[256,1]", {258}), "right");
  EXPECT_EQ(kind_on("sum self=bf16[2]:[256,1.5]", {256}), "value");
}

TEST(Judge, HoldsAZerosSignOnlyWhereItIsSpecified) {
  EXPECT_EQ(kind_on("amax self=f32[2]:[0,-0]", {-0.0}), "right");
  EXPECT_EQ(kind_on("amax self=f32[2]:[0,-1]", {-0.0}), "value");
  EXPECT_EQ(kind_on("sum self=f32[1]:[-0]", {-0.0}), "value");
  EXPECT_EQ(kind_on("sum self=f32[1]:[-0]", {-0.0}, {.signed_zero = true}), "right");
}

TEST(Judge, BoundsEachSumByItsOwnTerms) {
  EXPECT_EQ(kind_on("sum self=f32[3]:[16777216,1,-16777216]", {0}), "right");
  EXPECT_EQ(kind_on("sum self=f32[2]:[1e-20,1e-20]", {0}), "value");
  EXPECT_EQ(kind_on("sum self=f64[100000]:const(0.1)", {10000.000000018848}), "right");
  EXPECT_EQ(kind_on("sum self=f64[100000]:const(0.1)", {10000.000000018848}, {.strict = true}),
            "value");
}

TEST(Judge, ExcusesOnlyTheAccumulatorsOverflow) {
  EXPECT_EQ(kind_on("mean self=f32[2]:[3e38,3e38]", {INFINITY}), "unproven");
  EXPECT_EQ(kind_on("mean self=f16[2]:[40000,40000]", {INFINITY}), "nan");
  EXPECT_EQ(kind_on("sum self=f16[2]:[40000,40000]", {INFINITY}), "right");
  EXPECT_EQ(kind_on("sum self=f16[2]:[40000,40000]", {65504}), "value");
  EXPECT_EQ(kind_on("sum self=f32[3]:[3e38,3e38,nan]", {INFINITY}), "nan");
}

TEST(Judge, WantsSubnormalsUnlessTheyMayBeFlushed) {
  EXPECT_EQ(kind_on("softmax self=f32[2]:[0,-100] dim=0", {1, 3.8e-44}), "right");
  EXPECT_EQ(kind_on("softmax self=f32[2]:[0,-100] dim=0", {1, 0}), "value");
  EXPECT_EQ(kind_on("softmax self=f32[2]:[0,-100] dim=0", {1, 0}, {.ftz = true}), "right");
}

TEST(Judge, SeesAnUnwrittenElementEvenWhereNanIsRight) {
  const Verdict verdict = verdict_on("softmax self=f32[2,2]:const(nan) dim=1", {NAN, NAN, NAN});
  ASSERT_TRUE(verdict.finding);
  EXPECT_EQ(verdict.finding->kind, FailureKind::Memory);
  EXPECT_EQ(verdict.finding->where, "1 of 4 elements, in out[1,1]");
}

TEST(Judge, ChecksShapeAndDtype) {
  const Case test_case = parse_case("sum self=f32[2,3] dim=[1]");
  Workspace workspace;
  const Call& call = workspace.load(test_case);
  for (const TensorType& type : {TensorType{DType::F32, {2, 1}}, TensorType{DType::F64, {2}}}) {
    const OwnedTensor result = allocate_tensor(type);
    const Verdict verdict = Judge(call, {}).judge(
        *built_in().backends.load({"libtorch"}, {}, built_in().ops)[0], {result.view});
    ASSERT_TRUE(verdict.finding);
    EXPECT_EQ(verdict.finding->kind, FailureKind::Shape);
  }
}

}  // namespace
}  // namespace assay
