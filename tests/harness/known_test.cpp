#include <gmock/gmock.h>

#include "harness/known/known_failures.hpp"
#include "harness/memory/workspace.hpp"
#include "system/usage_error.hpp"
#include "tests/harness/scale_op.hpp"

namespace assay {
namespace {

KnownFailures shipped(std::string_view text, const std::vector<std::string>& files = {}) {
  Registry registry = scale_registry();
  registry.backends.add({.syntax = "mine", .known_failures = {"mine.toml", text}});
  return load_known_failures(files, registry);
}

constexpr std::string_view kList = R"([[known]]
kernel = "m*"
op = "scale"
kind = "value"
when = ["x.numel > 2", "not bias"]
reason = "Long rows lose their tail."
)";

TEST(KnownFailures, MatchOnlyWhereEveryConditionHolds) {
  const KnownFailures known = shipped(kList);
  const auto matches = [&](const char* kernel, const std::string& arguments, FailureKind kind) {
    const Case test_case = scale_case(arguments);
    Workspace workspace;
    return find_known(known, kernel, workspace.load(test_case), kind) != nullptr;
  };
  EXPECT_EQ(known.at(0).source, "mine.toml:1");
  EXPECT_TRUE(matches("mine", "x=f32[3]", FailureKind::Value));
  EXPECT_FALSE(matches("other", "x=f32[3]", FailureKind::Value));
  EXPECT_FALSE(matches("mine", "x=f32[2]", FailureKind::Value));
  EXPECT_FALSE(matches("mine", "x=f32[3] bias=f32[3]", FailureKind::Value));
  EXPECT_FALSE(matches("mine", "x=f32[3]", FailureKind::Crash));
  EXPECT_TRUE(shipped(kList, {"none"}).empty());
}

TEST(KnownFailures, RefuseATraitThatTheOpLacks) {
  std::string text(kList);
  text.replace(text.find("x.numel"), 1, "y");
  EXPECT_THAT([&] { shipped(text); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("Did you mean 'x.numel'")));
}

}  // namespace
}  // namespace assay
