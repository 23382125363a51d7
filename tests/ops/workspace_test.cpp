#include "harness/memory/workspace.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "harness/case/case_text.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

TEST(Workspace, GivesBackALargeBufferThatTheNextCaseLacks) {
  const Case four_operands = parse_case("amax_backward grad=f32[] self=f32[8388608] result=f32[]");
  const Case two_operands = parse_case("sum self=f32[1]");
  Workspace workspace;
  // Its size is a whole number of pages, so it starts on one.
  void* const output = workspace.load(four_operands).outputs[0].data;
  EXPECT_EQ(msync(output, 1, MS_ASYNC), 0);
  workspace.load(two_operands);
  EXPECT_NE(msync(output, 1, MS_ASYNC), 0);
}

}  // namespace
}  // namespace assay
