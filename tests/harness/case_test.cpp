#include <gmock/gmock.h>

#include "system/usage_error.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

TEST(FloatOption, SurvivesAsTextBitForBit) {
  for (const std::string value :
       {"0.1", "1e-06", "-0", "5e-324", "1.7976931348623157e+308", "inf", "2"}) {
    EXPECT_EQ(to_string(scale_case("x=f32[1] factor=" + value)), "scale x=f32[1] factor=" + value);
  }
  EXPECT_EQ(scale_case("x=f32[1] factor=1E-3").option<double>("factor"), 0.001);
  EXPECT_EQ(to_string(scale_case("x=f32[1] factor=1.0")), "scale x=f32[1]");
  EXPECT_THROW(scale_case("x=f32[1] factor=big"), UsageError);
}

TEST(Schema, IsSpeltAsPyTorchDoes) {
  EXPECT_EQ(schema_text(ScaleOp()),
            "scale(Tensor x, Tensor? bias, float factor=1.0) -> (Tensor out)");
}

TEST(Case, GetsItsOutputsFromTheOp) {
  EXPECT_EQ(scale_case("x=f32[2,3]").outputs.at(0).sizes, (Dims{2, 3}));
  EXPECT_THAT(
      [] { scale_case("x=f32[2] out=f32[3]"); },
      testing::ThrowsMessage<UsageError>(testing::HasSubstr("out is f32[3], but must be f32[2]")));
}

TEST(Support, SaysWhyAKernelCannotTakeACase) {
  Case test_case = scale_case("x=f32[2]s[2]+4 factor=3");
  EXPECT_EQ(why_unsupported({}, test_case), std::nullopt);
  EXPECT_EQ(why_unsupported({.dtypes = {DType::F16}}, test_case), "it does not take x as f32");
  EXPECT_EQ(why_unsupported({.lacks = {"factor"}}, test_case), "it does not take factor");
  EXPECT_EQ(why_unsupported({.requires_present = {"bias"}}, test_case), "it needs bias");
  const Support plain{.needs_contiguous_inputs = true, .alignment = 16};
  EXPECT_EQ(why_unsupported(plain, test_case), "it needs x to be contiguous");
  fit_layouts(plain, test_case);
  EXPECT_EQ(to_string(test_case), "scale x=f32[2] factor=3");
}

}  // namespace
}  // namespace assay
