#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "system/interrupt.hpp"
#include "system/usage_error.hpp"
#include "system/worker.hpp"

namespace assay {
namespace {

using namespace std::chrono_literals;
using Kind = WorkerEvent::Kind;

void echo(const Channel& channel) {
  while (const auto message = channel.receive()) channel.send(*message);
}

TEST(Worker, CarriesMessagesOfAnySizeAndContent) {
  Worker worker(echo);
  for (const std::string& message :
       {std::string(), std::string("a\0b", 3), std::string(3 << 20, 'x')}) {
    worker.send(message);
    const WorkerEvent event = worker.receive(60s);
    EXPECT_EQ(event.kind, Kind::Message);
    EXPECT_TRUE(event.text == message);
  }
  EXPECT_FALSE(worker.try_receive(0ms));
}

TEST(Worker, SaysHowItDiedAndWhatItPrinted) {
  Worker crashing([](const Channel&) {
    std::fputs("last words", stderr);
    std::raise(SIGABRT);
  });
  const WorkerEvent event = crashing.receive(60s);
  EXPECT_EQ(event.kind, Kind::Died);
  EXPECT_EQ(event.text, "killed by SIGABRT");
  EXPECT_EQ(crashing.take_output(), "last words");
  EXPECT_EQ(crashing.take_output(), "");

  Worker throwing([](const Channel&) { throw std::runtime_error("thrown"); });
  EXPECT_EQ(throwing.receive(60s).text, "exited with status 1");
  EXPECT_EQ(throwing.take_output(), "thrown\n");
}

TEST(Worker, DoesNotKeepAllThatItPrints) {
  Worker worker([](const Channel& channel) {
    const std::string line(1 << 20, 'x');
    for (int i = 0; i < 50; ++i) {
      std::fputs(line.c_str(), stderr);
      channel.send("");
      channel.receive();
    }
    channel.send(std::to_string(lseek(STDERR_FILENO, 0, SEEK_END)));
  });
  for (int i = 0; i < 50; ++i) {
    worker.receive(60s);
    worker.send("");
  }
  EXPECT_LE(std::stoll(worker.receive(60s).text), 2 << 20);
}

TEST(Worker, PassesAllThatItPrintsToItsConsole) {
  const std::string text(100000, 'x');
  std::string shown;
  Worker worker([&](const Channel&) { std::fputs(text.c_str(), stdout); },
                [&](std::string_view piece) { shown += piece; });
  worker.receive(60s);
  EXPECT_TRUE(shown == text);
}

TEST(Worker, IsStoppedAfterItsTimeout) {
  Worker worker([](const Channel&) { pause(); });
  const WorkerEvent event = worker.receive(30ms);
  EXPECT_EQ(event.kind, Kind::TimedOut);
  EXPECT_EQ(event.text, "killed by SIGKILL");
}

TEST(Worker, CanBeAProgramThatFindsItsChannelFolderAndVariables) {
  setenv("ASSAY_TEST_SET", "kept", 1);
  Worker worker(Subprocess{
      .words = {"sh", "-c",
                "test -S /proc/self/fd/3 && echo $PWD $ASSAY_TEST_SET $ASSAY_TEST_UNSET"},
      .folder = "/",
      .default_variables = {{"ASSAY_TEST_SET", "lost"}, {"ASSAY_TEST_UNSET", "given"}}});
  EXPECT_EQ(worker.receive(60s).kind, Kind::Died);
  EXPECT_EQ(worker.take_output(), "/ kept given\n");
  EXPECT_THAT([] { const Worker missing(Subprocess{{"no-such-program"}}); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("no-such-program")));
}

TEST(Worker, StopsWaitingOnAnInterrupt) {
  // In a worker of its own, because the flag stays set.
  Worker outer([](const Channel& channel) {
    catch_interrupts();
    Worker inner([](const Channel&) { pause(); });
    std::raise(SIGINT);
    try {
      inner.receive(60s);
    } catch (const Interrupted&) {
      channel.send("interrupted");
    }
  });
  EXPECT_EQ(outer.receive(60s).text, "interrupted");
}

TEST(Watchdog, CountsLittleOfTheTimeInWhichItWasSuspended) {
  const Clock::time_point start = Clock::now();
  Watchdog watchdog;
  watchdog.note_progress(start);
  EXPECT_EQ(watchdog.stalled_time(start + kWatchPeriod), kWatchPeriod);
  EXPECT_NEAR(watchdog.stalled_time(start + 1h).count(), Seconds(6 * kWatchPeriod).count(), 1e-9);
  watchdog.note_progress(start + 1h);
  EXPECT_EQ(watchdog.stalled_time(start + 1h), 0s);
}

}  // namespace
}  // namespace assay
