#include <gmock/gmock.h>

#include "system/command.hpp"

namespace assay {
namespace {

TEST(Command, KeepsStdoutApartFromStderr) {
  const CommandResult result = run_command({"sh", "-c", "echo result; echo warning >&2"});
  EXPECT_TRUE(result.succeeded);
  EXPECT_EQ(result.output, "result");
  EXPECT_EQ(result.last_error, "warning");
}

TEST(Command, PassesItsWordsAsTheyAre) {
  EXPECT_EQ(run_command({"echo", "$HOME; 'a'"}).output, "$HOME; 'a'");
  EXPECT_EQ(run_command({"pwd"}, "/").output, "/");
}

TEST(Command, FailsWithItsStatusOrIfItIsMissing) {
  EXPECT_FALSE(run_command({"sh", "-c", "exit 3"}).succeeded);
  const CommandResult missing = run_command({"no-such-program"});
  EXPECT_FALSE(missing.succeeded);
  EXPECT_THAT(missing.last_error, testing::HasSubstr("cannot run 'no-such-program'"));
}

}  // namespace
}  // namespace assay
