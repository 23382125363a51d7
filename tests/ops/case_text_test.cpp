#include "harness/case/case_text.hpp"

#include <gmock/gmock.h>

#include "harness/case/traverse.hpp"
#include "harness/memory/workspace.hpp"
#include "system/usage_error.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string values_of(const std::string& text, std::size_t input = 0) {
  const Case test_case = parse_case(text);
  Workspace workspace;
  std::string values;
  const TensorView view = workspace.load(test_case).inputs.at(input);
  for_each_element(view, [&](const void* element) {
    values += (values.empty() ? "" : " ") + format_element(view.dtype, element);
  });
  return values;
}

std::string reals(const std::string& pattern) { return values_of("sum self=f64[4]:" + pattern); }

std::string bags(const std::string& indices, const std::string& offsets, std::size_t input) {
  return values_of(
      "embedding_bag weight=f32[1000,1] indices=i64[6]:" + indices + " offsets=i64[4]:" + offsets,
      input);
}

TEST(Patterns, DoWhatTheManualSays) {
  EXPECT_EQ(reals("ramp(1,0.5):add(2)"), "3 3.5 4 4.5");
  EXPECT_EQ(reals("const(7):put(-1,nan):put(5,-0)"), "7 -0 7 nan");
  EXPECT_EQ(reals("[1,2*3]:mask(2,0,1,-inf)"), "-inf 2 -inf 2");
  EXPECT_EQ(reals("ramp(0,1):tile(3):put(1,9)"), "0 9 2 0");
  EXPECT_EQ(reals("ramp(5,1):tail(3)"), "0 5 6 7");
  EXPECT_EQ(reals("ramp(5,1):tail(9)"), "5 6 7 8");
  EXPECT_EQ(values_of("sum self=i64[2]:ramp(0,1):add(4611686018427387904)"),
            "4611686018427387904 4611686018427387905");
  EXPECT_EQ(values_of("sum self=bf16[2]:[257,259]"), "256 260");
  EXPECT_EQ(values_of("sum self=f32[2,2]s[0,1]:[1,2,3,4]"), "3 4 3 4");
  EXPECT_EQ(bags("walk(-1)", "even", 1), "0 999 998 997 996 995");
  EXPECT_EQ(bags("walk(1)", "even include_last_offset=true", 2), "0 2 4 6");
  EXPECT_EQ(values_of("softmax_backward grad=f32[4] output=f32[4]:forward dim=0", 1),
            "0.25 0.25 0.25 0.25");
}

// Users have stored cases with these patterns, so none of the values may ever change.
TEST(Patterns, GiveTheValuesOfFormatVersion1) {
  EXPECT_EQ(reals("normal(1,0,1)"),
            "0.5995418177749631 0.08882786200315851 0.8972116213279456 0.11042035330234938");
  EXPECT_EQ(reals("uniform(2,-1,3)"),
            "0.5262755761045431 -0.6249963889222512 0.4294070559774825 1.718836176059965");
  EXPECT_EQ(reals("ints(3,-50,50)"), "-14 11 33 -26");
  EXPECT_EQ(reals("spread(4,-9,9)"),
            "0.0031230495053187427 -0.0022425622857225732 2.5286020796960416 -6.612607540115236");
  EXPECT_EQ(reals("pick(5,1,2,3)"), "1 1 2 3");
  EXPECT_EQ(reals("shift(6,2,10)"),
            "8.680206110469353 8.680206110469353 4.637548214822418 4.637548214822418");
  EXPECT_EQ(reals("const(1):sprinkle(7,0.5,0)"), "1 1 1 0");
  EXPECT_EQ(values_of("sum self=i64[2]:bits(8)"), "-5074772392948527143 8982756385732378265");
  EXPECT_EQ(bags("index(1)", "even", 1), "955 748 828 814 285 211");
  EXPECT_EQ(bags("zipf(2,1.15)", "even", 1), "805 0 44 245 0 0");
  EXPECT_EQ(bags("first(3,4)", "even", 1), "1 2 3 0 2 3");
  EXPECT_EQ(bags("last(4,4)", "even", 1), "999 999 997 997 999 999");
  EXPECT_EQ(bags("index(1)", "ragged(5,0.2,1)", 2), "0 0 3 4");
}

TEST(CaseText, TakesArgumentsInAnyOrderAndPrintsThemInOne) {
  EXPECT_EQ(
      to_string(parse_case(
          "  sum out=f32[2]+4  keepdim=False dim=[ 1 ]\tself=f32[2,4]s[4,1]:[1*4, 2,2,2,2]\r")),
      "sum self=f32[2,4]:[1*4,2*4] dim=[1] out=f32[2]+4");
}

TEST(CaseText, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> samples{
      {"", "expected a name at the end"},
      {"softmax self=f32[2]", "dim is missing"},
      {"softmax slef=f32[2] dim=0", "unknown argument of softmax 'slef'"},
      {"softmax self=f32[2] dim=0 dim=0", "dim is given twice"},
      {"softmax self=f32[2 dim=0", "expected ',' or ']' at column 20"},
      {"softmax self=f32[2] dim=0.5", "expected a space"},
      {"softmax self=f32[-2] dim=0", "a negative size"},
      {"softmax self=f32[2]s[1,1] dim=0", "one stride for each size"},
      {"softmax self=f32[2]+2 dim=0", "a multiple of 4 below 64"},
      {"softmax self=f32[2]:[1] dim=0", "has 2 elements but 1 values"},
      {"softmax self=f32[2]:[1*99999999999] dim=0", "at most 2^24"},
      {"softmax self=f32[4000000000,4000000000] dim=0", "2^40 elements"},
      {"softmax self=f32[2]:normal(1) dim=0", "normal(SEED,MEAN,DEVIATION)"},
      {"softmax self=f32[2]:index(1) dim=0", "is for indices and offsets"},
      {"softmax self=f32[2]:forward dim=0", "cannot take 'forward'"},
      {"softmax self=f32[2,2] dim=0 out=f32[2,2]s[1,1]", "overlap itself"},
      {"softmax self=f32[2] dim=0 out=f32[3]", "out has shape [3], but must be [2]"},
      {"sum self=i8[1]:[300]", "300 does not fit in i8"},
  };
  for (const auto& sample : samples) {
    EXPECT_THAT([&] { parse_case(sample.first); },
                ThrowsMessage<UsageError>(HasSubstr(sample.second)))
        << sample.first;
  }
}

}  // namespace
}  // namespace assay
