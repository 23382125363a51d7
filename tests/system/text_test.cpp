#include <gmock/gmock.h>

#include "system/command.hpp"
#include "system/suggestions.hpp"
#include "system/text.hpp"

namespace assay {
namespace {

TEST(Text, QuotedForTheShellComesBackUnchanged) {
  for (const std::string text : {"", "plain", "two words", "it's", "$(true) `true` \\ \"", "*"}) {
    EXPECT_EQ(run_command({"sh", "-c", "printf %s " + shell_quote(text)}).output, text);
  }
  EXPECT_EQ(shell_quote("a/b.c:d"), "a/b.c:d");
}

// Names of corpus files and of benchmark rows depend on it.
TEST(Text, HashIsFnv1a) { EXPECT_EQ(stable_hash("a"), 0xAF63DC4C8601EC8CU); }

TEST(Suggestions, NameTheNearestChoiceOrAllOfThem) {
  EXPECT_EQ(unknown_name_message("op", "sotfmax", {"sum", "softmax"}),
            "unknown op 'sotfmax'. Did you mean 'softmax'?");
  EXPECT_EQ(unknown_name_message("op", "conv", {"sum", "softmax"}),
            "unknown op 'conv'. Choose from: sum, softmax.");
}

}  // namespace
}  // namespace assay
