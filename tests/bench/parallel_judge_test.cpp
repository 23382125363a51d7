#include <gtest/gtest.h>

#include <algorithm>

#include "harness/memory/workspace.hpp"
#include "harness/verdict/pieces.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

class AnyKernel : public Kernel {
 public:
  AnyKernel() : Kernel("any", false) {}
  std::optional<Support> support(const Op&) const override { return Support{}; }
  PreparedCall prepare(const Call&) override { return {}; }
};

TEST(ParallelJudge, JudgesEveryElementOfEveryPieceOnce) {
  constexpr std::int64_t kRows = 131075;
  const Case test_case = parse_case("sum self=f32[131075,64]:const(1):tile(1) dim=[1]");
  Workspace workspace;
  const Call& call = workspace.load(test_case);
  std::size_t pieces = 0;
  ParallelJudge judge(call, {}, 4, [&](std::size_t count, const auto& work) {
    pieces = count;
    while (count > 0) work(--count);
  });
  const std::span sums(static_cast<float*>(call.outputs[0].data), kRows);
  std::ranges::fill(sums, 64);
  const Verdict right = judge.judge(AnyKernel(), call.results());
  EXPECT_FALSE(right.finding);
  EXPECT_EQ(right.elements, kRows);
  EXPECT_EQ(pieces, 4);

  for (const std::int64_t row : {std::int64_t{0}, kRows / 4, kRows / 4 + 1, kRows - 1}) {
    sums[row] = 65;
    EXPECT_TRUE(judge.judge(AnyKernel(), call.results()).finding) << row;
    sums[row] = 64;
  }
  const TensorView short_one = contiguous_view(sums.data(), DType::F32, {kRows / 4 + 1});
  EXPECT_EQ(judge.judge(AnyKernel(), {short_one}).finding.value().kind, FailureKind::Shape);
}

}  // namespace
}  // namespace assay
