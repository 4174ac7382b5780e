#include "worker/agent/rank.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <functional>
#include <thread>

#include "ablate/run_spec.h"
#include "common/base/error.h"
#include "tests/support/temporary_directory.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string Say(const Event& event) { return "echo '" + Serialize(event) + "';"; }

Command Shell(const std::string& script) { return {"/bin/sh", {"-c", script}}; }

void Await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw Error("timed out");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// The letter that `ps` shows, or 'X' for a process that is gone.
char StateOf(const std::string& pid) {
  std::string skipped;
  char state = 'X';
  std::ifstream("/proc/" + pid + "/stat") >> skipped >> skipped >> state;
  return state;
}

class RankTest : public testing::Test {
 protected:
  void AwaitExit() {
    Await([&] {
      rank_.Collect();
      return rank_.phase() == RankPhase::kEnded;
    });
  }

  Finished AwaitEnd() {
    AwaitExit();
    return std::get<Finished>(ParseEvent(Sent().events.back()));
  }

  std::string AwaitLogLine() {
    Await([&] {
      rank_.Collect();
      return Sent().log.ends_with('\n');
    });
    const std::string log = Sent().log;
    return log.substr(0, log.size() - 1);
  }

  Finished Run(const std::string& script) {
    rank_.Start(Shell(script));
    return AwaitEnd();
  }

  Batch Sent() const { return rank_.outbox().NextBatch(); }

  test::TemporaryDirectory kernel_;
  std::string counters_ = kernel_.Write("vmstat", "pgfault 9\noom_kill 3\nother 0\n");
  Rank rank_{counters_};
};

TEST_F(RankTest, PassesOnEventsAndLogsOtherLines) {
  const Progress progress{1, {{"train_loss", 2.5}}};
  const Finished finished{.outcome = Outcome::kSucceeded, .step = 1, .model_dir = "model-1"};
  EXPECT_EQ(Run("echo banner; echo '{broken';" + Say(progress) + Say(finished) + Say(progress)),
            finished);
  EXPECT_EQ(Sent().events, (std::vector{Serialize(progress), Serialize(finished)}));
  EXPECT_EQ(Sent().log, "banner\n{broken\n" + Serialize(progress) + "\n");
}

TEST_F(RankTest, HoldsBackItsResultUntilTheProcessIsGone) {
  rank_.Start(Shell(Say(Finished{.outcome = Outcome::kDiverged}) + "exec sleep 600"));
  Await([&] {
    rank_.Collect();
    return rank_.phase() == RankPhase::kStopping;
  });
  EXPECT_TRUE(Sent().events.empty());
  rank_.Kill();
  EXPECT_EQ(AwaitEnd().outcome, Outcome::kDiverged);
}

TEST_F(RankTest, NamesTheExitCodeAndTheLastStep) {
  const Finished finished =
      Run(Say(Progress{.step = 7}) + "printf 'a\\nno luck\\n\\n' >&2; exit 3");
  EXPECT_EQ(finished,
            (Finished{.outcome = Outcome::kCrashed,
                      .step = 7,
                      .message = "the engine exited with code 3; its log ends: no luck"}));
}

TEST_F(RankTest, TakesASilentSuccessForACrash) {
  EXPECT_EQ(Run("exit 0").outcome, Outcome::kCrashed);
}

TEST_F(RankTest, NamesTheSignal) {
  const Finished finished = Run("kill -KILL $$");
  EXPECT_EQ(finished.outcome, Outcome::kCrashed);
  EXPECT_THAT(finished.message, HasSubstr("SIGKILL"));
}

TEST_F(RankTest, AKillThatTheKernelHasCountedIsALackOfMemory) {
  const Finished finished = Run("echo 'pgfault 9\noom_kill 4' >" + counters_ + "; kill -KILL $$");
  EXPECT_EQ(finished.outcome, Outcome::kOutOfMemory);
  EXPECT_THAT(finished.message, HasSubstr("memory ran out"));
}

TEST_F(RankTest, SuchAKillIsACrashWhileItEvaluates) {
  rank_.TakeMemoryKillForCrash();
  const Finished finished = Run("echo 'oom_kill 4' >" + counters_ + "; kill -KILL $$");
  EXPECT_EQ(finished.outcome, Outcome::kCrashed);
  EXPECT_THAT(finished.message, HasSubstr("memory ran out"));
}

class UnhandledStop : public RankTest, public testing::WithParamInterface<std::string> {};

TEST_P(UnhandledStop, IsAnInterruption) {
  EXPECT_EQ(Run("kill -" + GetParam() + " $$").outcome, Outcome::kInterrupted);
}

INSTANTIATE_TEST_SUITE_P(Signals, UnhandledStop, testing::Values("TERM", "INT", "USR1"));

TEST_F(RankTest, KeepsTheEndOfAFlood) {
  const Finished finished =
      Run("flood() { head -c 10000000 /dev/zero | tr '\\0' '\\377'; };"
          "flood; flood >&2; printf '\\n\\377 the cause\\n' >&2; exit 1");
  EXPECT_THAT(finished.message, EndsWith("its log ends: \uFFFD the cause"));
  EXPECT_EQ(Sent().log.size(), Outbox::kMaxLogBytes);
  EXPECT_EQ(Sent().log_offset + Sent().log.size(), 20'000'013);
}

TEST_F(RankTest, StopsASuspendedProcess) {
  rank_.Start(Shell(Say(Started{}) + "echo $$ >&2; kill -STOP $$; exec sleep 600"));
  const std::string pid = AwaitLogLine();
  Await([&] { return StateOf(pid) == 'T'; });
  rank_.Stop();
  EXPECT_EQ(AwaitEnd().outcome, Outcome::kInterrupted);
}

TEST_F(RankTest, CountsItsOwnKillAsAnInterruption) {
  rank_.Start(Shell(Say(Started{}) + "trap '' TERM; echo ready >&2; exec sleep 600"));
  AwaitLogLine();
  rank_.Stop();
  rank_.Kill();
  EXPECT_EQ(AwaitEnd().outcome, Outcome::kInterrupted);
}

TEST_F(RankTest, GetsMoreTimeToStopForEachPieceOfWork) {
  rank_.Start(Shell(Say(Started{}) + "trap 'sleep 1; printf + >&3; echo worked >&2' TERM;" +
                    "echo ready >&2; sleep 600 & wait; wait"));
  AwaitLogLine();
  const auto asked = std::chrono::steady_clock::now();
  rank_.Stop();
  Await([&] {
    rank_.Collect();
    return Sent().log.ends_with("worked\n");
  });
  const auto waited = rank_.TimeInPhase();
  EXPECT_LE(waited + std::chrono::seconds(1), std::chrono::steady_clock::now() - asked);
}

TEST_F(RankTest, EndsWhatTheProcessLeftBehind) {
  Run("sleep 600 & echo $! >&2");
  const std::string pid = AwaitLogLine();
  EXPECT_NO_THROW(Await([&] { return StateOf(pid) == 'X' || StateOf(pid) == 'Z'; }));
}

TEST_F(RankTest, StartsWithCleanSignals) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  const auto earlier = signal(SIGQUIT, SIG_IGN);
  rank_.Start({"/bin/cat", {"/proc/self/status"}});
  signal(SIGQUIT, earlier);
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  AwaitEnd();
  EXPECT_THAT(Sent().log, HasSubstr("SigBlk:\t0000000000000000"));
  // Signals 32 and 33 belong to the C library.
  EXPECT_THAT(Sent().log, testing::ContainsRegex("SigIgn:\t0000000[01][08]0000000"));
}

TEST_F(RankTest, InheritsNoDescriptorButTheHeartbeat) {
  const Descriptor inheritable(open("/dev/null", O_RDONLY));
  Run("ls /proc/$$/fd; true");
  EXPECT_EQ(Sent().log, "0\n1\n2\n3\n");
}

TEST_F(RankTest, SaysWhyAProgramCannotStart) {
  EXPECT_THAT([&] { rank_.Start({"/no/such/engine"}); },
              testing::ThrowsMessage<Error>(HasSubstr("/no/such/engine: No such file")));
}

TEST_F(RankTest, HoldsItsNewestCheckpointAndItsEndButNotItsProgress) {
  const Finished finished{.outcome = Outcome::kInterrupted, .step = 2};
  rank_.HoldEventsWithFiles();
  rank_.Start(
      Shell(Say(Checkpointed{1}) + Say(Progress{2}) + Say(Checkpointed{2}) + Say(finished)));
  AwaitExit();
  EXPECT_EQ(Sent().events, std::vector{Serialize(Progress{2})});
  while (const auto event = rank_.HeldEvent()) rank_.Release(*event, std::nullopt);
  EXPECT_EQ(Sent().events,
            (std::vector{Serialize(Progress{2}), Serialize(Checkpointed{2}), Serialize(finished)}));
}

TEST_F(RankTest, NeverReportsWhatCouldNotBePublished) {
  rank_.HoldEventsWithFiles();
  rank_.Start(Shell(Say(Checkpointed{1}) + Say(Finished{.outcome = Outcome::kSucceeded})));
  AwaitExit();
  rank_.Release(Checkpointed{1}, "no room");
  rank_.Release(*rank_.finished(), "no room");
  EXPECT_THAT(Sent().log, HasSubstr("step 1 did not reach the coordinator: no room"));
  EXPECT_EQ(Sent().events.size(), 1);
  EXPECT_EQ(AwaitEnd().outcome, Outcome::kCrashed);
  EXPECT_FALSE(rank_.HeldEvent());
}

const Timeouts kTimeouts{.freeze = std::chrono::seconds(5), .hang = std::chrono::seconds(20)};

// After this many seconds with the same beats in each.
std::string VerdictAfter(Watchdog& watchdog, int seconds, std::string_view beats, bool leads) {
  for (int look = 0; look < 10 * seconds; ++look) {
    watchdog.Observe(look % 10 == 9 ? beats : "", std::chrono::milliseconds(100));
  }
  return watchdog.Verdict(kTimeouts, leads).value_or("");
}

TEST(Watchdog, TellsAFreezeFromASlowStart) {
  Watchdog starting;
  EXPECT_EQ(VerdictAfter(starting, 19, "", false), "");
  Watchdog running = starting;
  EXPECT_THAT(VerdictAfter(starting, 1, "", false), HasSubstr("did not start within 20 s"));
  EXPECT_EQ(VerdictAfter(running, 1, ".", true), "");
  EXPECT_EQ(VerdictAfter(running, 4, "", true), "");
  EXPECT_THAT(VerdictAfter(running, 1, "", false), HasSubstr("frozen for 5 s"));
}

TEST(Watchdog, HoldsOnlyTheLeaderToProgress) {
  Watchdog watchdog;
  EXPECT_EQ(VerdictAfter(watchdog, 1000, "+", true), "");
  EXPECT_EQ(VerdictAfter(watchdog, 19, ".", true), "");
  EXPECT_THAT(VerdictAfter(watchdog, 1, ".", true), HasSubstr("no progress for 20 s"));
  EXPECT_EQ(VerdictAfter(watchdog, 1000, ".", false), "");
}

TEST(Watchdog, DoesNotCountTheWorkersOwnSleep) {
  Watchdog watchdog;
  watchdog.Observe("+", {});
  watchdog.Observe("", std::chrono::hours(8));
  EXPECT_FALSE(watchdog.Verdict(kTimeouts, true));
}

TEST(Outbox, RepeatsABatchUntilItIsConfirmed) {
  Outbox outbox;
  outbox.AddEvent("one");
  outbox.AddLog("abc");
  const Batch first = outbox.NextBatch();
  outbox.AddEvent("two");
  outbox.AddLog("de");
  EXPECT_EQ(outbox.NextBatch().events, (std::vector<std::string>{"one", "two"}));

  outbox.Confirm(first);
  const Batch second = outbox.NextBatch();
  EXPECT_EQ(second.first_event, 1);
  EXPECT_EQ(second.events, std::vector<std::string>{"two"});
  EXPECT_EQ(second.log_offset, 3);
  EXPECT_EQ(second.log, "de");
  outbox.Confirm(second);
  EXPECT_TRUE(outbox.empty());
}

TEST(Outbox, SplitsABacklogIntoMessagesThatFit) {
  Outbox outbox;
  for (int count = 0; count < 50'000; ++count) outbox.AddEvent(std::string(200, 'x'));
  int64_t delivered = 0;
  while (!outbox.empty()) {
    const Batch batch = outbox.NextBatch();
    ASSERT_EQ(batch.first_event, delivered);
    ASSERT_LT(batch.events.size() * 200, 2 << 20);
    delivered += std::ssize(batch.events);
    outbox.Confirm(batch);
  }
  EXPECT_EQ(delivered, 50'000);
}

TEST(PrepareEngineCommand, GivesARankItsSlotsGpuAndItsThreads) {
  const test::TemporaryDirectory dir;
  const RunSpec run{.model = {.hidden = 8,
                              .ffn = 16,
                              .heads = 1,
                              .context = 4,
                              .vocabulary = 32,
                              .rope_theta = 1e4,
                              .layer_mixers = {"standard"}},
                    .recipe = {.steps = 2, .batch = 1},
                    .dataset = std::string(64, 'a')};
  const Assignment assignment{.id = {"a", 4, 0},
                              .slot = 3,
                              .spec = Serialize(run),
                              .execution = Serialize(Execution{.threads = 3, .device = "cuda"}),
                              .dataset_dir = dir.path(),
                              .run_dir = dir.path() / "run"};
  const auto file = dir.path() / "spec.json";
  const EngineSettings engine{"engine", "proofs", std::chrono::seconds(600)};
  const Command command = PrepareEngineCommand(engine, assignment, {4, 8, {"2", "GPU-f"}}, file);
  EXPECT_EQ(command.arguments, (std::vector<std::string>{"train", file, "--proofs", "proofs",
                                                         "--peer-timeout", "1260"}));
  EXPECT_EQ(
      command.environment,
      (std::map<std::string, std::string>{
          {"CUDA_VISIBLE_DEVICES", "GPU-f"}, {"MKL_NUM_THREADS", "3"}, {"OMP_NUM_THREADS", "3"}}));
  EXPECT_EQ(ParseAttemptSpec(ReadFile(file)).attempt, 4);
  EXPECT_THROW(PrepareEngineCommand(engine, assignment, {4, 8, {}}, file), BadInput);
}

}  // namespace
}  // namespace ablate
