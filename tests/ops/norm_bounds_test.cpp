// assay's own norms are judged by a tighter bound than the intervals that other kernels get.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/verdict/judge.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

std::unique_ptr<Kernel> load_kernel(const std::string& spec) {
  return std::move(built_in().backends.load({spec}, {}, built_in().ops).at(0));
}

/// The verdict on the results of `cpu`, with `change` applied to the last element of one output.
std::string own_verdict(const std::string& text, std::size_t output = 0,
                        const std::function<double(double)>& change = std::identity()) {
  const Case test_case = parse_case(text);
  Workspace workspace;
  const Call& call = workspace.load(test_case);
  const auto kernel = load_kernel("cpu");
  const PreparedCall prepared = kernel->prepare(call);
  prepared.run();
  const OutputView& view = call.outputs[output];
  set_real(view, view.numel() - 1, change(real_at(view, view.numel() - 1)));
  const Verdict verdict = Judge(call, {}).judge(*kernel, prepared.results());
  return verdict.finding ? "wrong" : verdict.unproven_elements > 0 ? "unproven" : "right";
}

TEST(OwnNormBounds, AreTightOnALongRowFarFromZero) {
  const std::string inputs =
      " self=f32[3,20000]:normal(1,1000,1) weight=f32[20000]:uniform(2,1,2) bias=f32[20000]";
  const std::string forward = "layer_norm" + inputs;
  const std::string backward =
      "layer_norm_backward" + inputs + " grad_out=f32[3,20000]:uniform(3,-1,1)";
  const auto nudge = [](double value) { return value + 1e-3; };
  EXPECT_EQ(own_verdict(forward), "right");
  EXPECT_EQ(own_verdict(forward, 0, nudge), "wrong");
  EXPECT_EQ(own_verdict(backward), "right");
  for (const std::size_t output : {0, 1, 2})
    EXPECT_EQ(own_verdict(backward, output, nudge), "wrong") << output;
}

TEST(OwnNormBounds, RefuseAMeanThatIsRoundedToF32) {
  const std::string text = "layer_norm self=f32[2]:[8388610,8388611]";
  EXPECT_EQ(own_verdict(text), "right");
  // Around the rounded mean 8388610, the deviations are 0 and 1.
  EXPECT_EQ(own_verdict(text, 0, [](double) { return std::sqrt(2.0); }), "wrong");
}

TEST(OwnNormBounds, HoldOnSpecialValues) {
  for (const char* text : {"rms_norm self=f32[2]:[inf,1]", "rms_norm self=f32[2]:[nan,1]",
                           "layer_norm self=f32[2]:[inf,1]", "rms_norm self=f32[2]:[1e-30,1e-30]",
                           "rms_norm self=f32[2]:[1,1] weight=f32[2]:[1,inf]",
                           "layer_norm_backward self=f32[2]:[0,1] grad_out=f32[2]:[nan,1]",
                           "rms_norm_backward self=f32[2]:[inf,1] grad_out=f32[2]:[1,1]"}) {
    EXPECT_EQ(own_verdict(text), "right") << text;
    EXPECT_EQ(own_verdict(text, 0, [](double) { return 1e-20; }), "wrong") << text;
  }
}

TEST(OwnNormBounds, ProveNothingWhereTheKernelsMayDiffer) {
  EXPECT_EQ(own_verdict("rms_norm self=f32[2]:[1e30,1]"), "unproven");
  EXPECT_EQ(own_verdict("layer_norm self=f32[2]:[1,1] eps=0"), "unproven");
  EXPECT_EQ(own_verdict("rms_norm_backward self=f32[2]:[1,2] grad_out=f32[2]:[inf,1]"), "unproven");
}

TEST(OwnNormBounds, SurroundTheSameValuesAsTheIntervals) {
  const std::string rms = " self=f32[3,7]:normal(1,2,1) weight=f32[7]:normal(2,0,1)",
                    layer = rms + " bias=f32[7]:normal(3,0,1)",
                    grad = " grad_out=f32[3,7]:normal(4,0,1)";
  const auto texts = {"rms_norm" + rms, "rms_norm_backward" + rms + grad, "layer_norm" + layer,
                      "layer_norm_backward" + layer + grad};
  for (const std::string& text : texts) {
    const Case test_case = parse_case(text);
    Workspace workspace;
    Judge judge(workspace.load(test_case), {});
    const Expectation &own = judge.expectation_for(*load_kernel("cpu")),
                      &others = judge.expectation_for(*load_kernel("libtorch"));
    ASSERT_EQ(own.size(), others.size());
    for (std::size_t k = 0; k < own.size(); ++k) {
      ASSERT_TRUE(others[k].enclosure && !own[k].enclosure);
      for (std::int64_t i = 0; i < own[k].values.view.numel(); ++i)
        EXPECT_NEAR(real_at(own[k].values.view, i), real_at(others[k].values.view, i), 1e-13);
    }
  }
}

}  // namespace
}  // namespace assay
