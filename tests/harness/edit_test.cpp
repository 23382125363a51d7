#include <gmock/gmock.h>

#include "harness/edit/layout.hpp"
#include "harness/edit/values.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

TEST(Axis, ErasesFromEveryOperandAlongIt) {
  Case test_case = scale_case("x=f32[4]s[3]:[1,2,3,4] bias=f32[4]:[5,6,7,8]");
  const Axis axis = test_case.op->axes(test_case).front();
  EXPECT_EQ(axis.extent, 4);
  axis.erase(test_case, 1, 3);
  EXPECT_EQ(to_string(test_case), "scale x=f32[2]s[3]:[1,4] bias=f32[2]:[5,8]");
}

TEST(Axis, RenumbersRowsAndOffsets) {
  EXPECT_EQ(renumber(7, 2, 5, false), 4);
  EXPECT_EQ(renumber(3, 2, 5, false), 1);
  EXPECT_EQ(renumber(3, 2, 5, true), 2);
  EXPECT_EQ(renumber(-1, 2, 5, false), -1);
}

TEST(Layout, KeepsItsOrderAndGapsWhenResized) {
  Operand operand = scale_case("x=f32[3,4]s[1,5]").inputs[0];
  resize(operand, {2, 7});
  EXPECT_EQ(operand.strides, (Dims{1, 4}));
}

TEST(Values, BecomeLiteralsWithoutChanging) {
  EXPECT_EQ(to_string(with_literals(scale_case("x=f32[3]:ramp(1,2)"))), "scale x=f32[3]:[1,3,5]");
  EXPECT_EQ(to_string(with_other_values(scale_case("x=f32[3]:normal(1,0,1)"))),
            "scale x=f32[3]:normal(2,0,1)");
}

}  // namespace
}  // namespace assay
