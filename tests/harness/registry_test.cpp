#include <gmock/gmock.h>

#include "system/usage_error.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

TEST(OpSet, ListsGradientsLastWhateverTheirNames) {
  OpFamily first, second;
  const Op& forward = first.add<ScaleOp>("named_backward");
  first.add<ScaleOp>("slope").gradient_of = GradientOf{&forward};
  second.add<ScaleOp>("other");
  OpSet ops;
  ops.add(first);
  ops.add(second);
  std::vector<std::string> names;
  for (const Op* op : ops.all()) names.push_back(op->name);
  EXPECT_THAT(names, testing::ElementsAre("named_backward", "other", "slope"));
  EXPECT_LT(OpKey(&ops.find("other")), OpKey(&ops.find("slope")));
  EXPECT_THROW(ops.add(second), UsageError);
  EXPECT_THAT([&] { ops.find("slop"); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("Did you mean 'slope'")));
}

TEST(BackendSet, LoadsEachSpecOnceByItsScheme) {
  BackendSet backends;
  backends.add({"mine:NAME", "", [](const LoadRequest& request) {
                  return single_kernel(
                      std::make_unique<NamedKernel>("mine:" + std::string(request.target)));
                }});
  const Kernels kernels = backends.load({"mine:a:b", "mine:c", "mine:a:b"}, {}, {});
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels[0]->spec(), "mine:a:b");
  EXPECT_THAT([&] { backends.find("mien:c"); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("Did you mean 'mine:c'")));
}

}  // namespace
}  // namespace assay
