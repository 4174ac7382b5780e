#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <sstream>

#include "server/coordinator/coordinator.h"
#include "server/metrics/exporter.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

using ::testing::Contains;
using ::testing::Key;
using ::testing::Not;
using ::testing::StartsWith;

using Samples = std::map<std::string, double>;

template <typename Result>
Coordinator::Reply<Result> Into(std::future<Result>& future) {
  const auto promise = std::make_shared<std::promise<Result>>();
  future = promise->get_future();
  return [promise](const std::function<Result()>& answer) {
    try {
      promise->set_value(answer());
    } catch (const std::exception&) {
      promise->set_exception(std::current_exception());
    }
  };
}

std::string IdOf(int run) { return std::format("{:016x}", run); }

std::string OfRun(std::string_view name, int run) {
  return std::format("ablate_run_{}{{run=\"{}\"}}", name, IdOf(run));
}

GpuReadings OneGpu(double utilization) {
  GpuReadings gpus;
  v1::Gpu& gpu = *gpus.Add();
  gpu.set_name("0");
  gpu.set_utilization(utilization);
  return gpus;
}

class MetricsTest : public ::testing::Test {
 protected:
  MetricsTest() { Restart(); }

  void Restart() { coordinator_.emplace(folder_, SchedulerPolicy{.lease = Time(3'600'000)}); }

  void Submit(const std::string& sweep, int first, int count) {
    const auto labels =
        std::make_shared<CellLabels>(CellLabels{"mlp", "even", "{}", "[]", "mlp/even"});
    std::vector<RunDefinition> runs;
    for (int run = first; run < first + count; ++run) {
      runs.push_back({IdOf(run), labels, spec_, run, "data", 300, 1});
    }
    coordinator_->Submit(sweep, 0, runs);
  }

  std::vector<AssignedRank> Poll(const WorkerId& worker, int slots) {
    std::future<Work> work;
    const Offer offer{"host", slots, "cpu", 1, false, "10.0.0.1", "chip"};
    coordinator_->Poll({worker, offer}, 0, {}, Into(work));
    return work.get().ranks;
  }

  std::future<bool> Report(const WorkerId& worker, const RankId& id, std::vector<Event> events,
                           int64_t first = 0) {
    std::future<bool> stored;
    coordinator_->Report({worker, id, first, std::move(events)}, Into(stored));
    return stored;
  }

  Samples Scrape() {
    Samples samples;
    std::istringstream lines(MetricsText(*coordinator_, folder_.path()));
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#')) continue;
      const size_t space = line.rfind(' ');
      EXPECT_TRUE(samples.emplace(line.substr(0, space), std::stod(line.substr(space))).second)
          << line;
    }
    return samples;
  }

  const std::string spec_ = Serialize(SmallSpec(0, "data"));
  const WorkerId worker_{"a", "1"};
  const Started started_{0, "tuned", "cpu", 1, 6};
  const Finished success_{Outcome::kSucceeded, 300, {{"val_loss", 2.5}}, "model-1"};
  const test::TemporaryDirectory dir_;
  const Folder folder_{dir_.path()};
  std::optional<Coordinator> coordinator_;
};

TEST_F(MetricsTest, After10000RunsTheSeriesAreThoseOfTheStart) {
  constexpr int kRunsInSweep = 500;
  const Samples start = Scrape();
  for (int round = 0; round < 10'000 / kRunsInSweep; ++round) {
    const WorkerId worker{std::format("worker-{}", round), "1"};
    Submit(std::format("sweep-{}", round), round * kRunsInSweep, kRunsInSweep);
    const std::vector<AssignedRank> ranks = Poll(worker, kRunsInSweep);
    coordinator_->ReportGpus(worker, OneGpu(0.5));
    ASSERT_GT(Scrape().size(), start.size() + kRunsInSweep);
    std::future<bool> last;
    for (const AssignedRank& rank : ranks) {
      last = Report(worker, rank.id, {started_, Progress{1, {{"train_loss", 3}}}, success_});
    }
    ASSERT_TRUE(last.get());
    coordinator_->Leave(worker);
  }
  Samples end = Scrape();
  EXPECT_EQ(end.size(), start.size());
  for (const auto& [series, value] : end) EXPECT_TRUE(start.contains(series)) << series;
  EXPECT_EQ(end[R"(ablate_runs{state="succeeded"})"], 10'000);
  EXPECT_EQ(end[R"(ablate_runs_ended_total{state="succeeded"})"], 10'000);
  EXPECT_EQ(end["ablate_queue_wait_seconds_count"], 10'000);
  EXPECT_EQ(end[R"(ablate_worker_departures_total{cause="left"})"], 20);
}

TEST_F(MetricsTest, ARunCountsOnceHoweverManySweepsHaveIt) {
  Submit("first", 0, 3);
  Poll(worker_, 1);
  EXPECT_EQ(coordinator_->Observe().runs.at(0).listings->size(), 1);
  Submit("second", 0, 4);
  Submit("second", 0, 4);
  EXPECT_EQ(coordinator_->Observe().runs.at(0).listings->size(), 2);
  Samples samples = Scrape();
  EXPECT_EQ(samples["ablate_queue_depth"], 3);
  EXPECT_EQ(samples[R"(ablate_runs{state="running"})"], 1);
  EXPECT_EQ(samples[R"(ablate_sweep_runs{sweep="first",state="queued"})"], 2);
  EXPECT_GT(samples["ablate_queue_longest_wait_seconds"], 0);

  Submit("second", 0, 3);
  EXPECT_EQ(Scrape()[R"(ablate_runs{state="cancelled"})"], 1);
  coordinator_->Forget({IdOf(3)}, [](const std::string& /*run*/) {});
  coordinator_->Steer(Steering::kPause, "first");
  coordinator_->Steer(Steering::kPause, "second");
  samples = Scrape();
  EXPECT_EQ(samples.at(R"(ablate_runs{state="cancelled"})"), 0);
  EXPECT_EQ(samples.at(R"(ablate_runs{state="paused"})"), 3);
  EXPECT_EQ(samples.at("ablate_queue_longest_wait_seconds"), 0);
}

TEST_F(MetricsTest, AValidationLossStaysUntilTheNextAndHidesNoOtherReading) {
  Submit("sweep", 0, 1);
  const RankId id = Poll(worker_, 1).at(0).id;
  const auto step = [](int64_t number) { return Progress{number, {{"train_loss", 10 - number}}}; };
  const auto losses = [&] {
    Samples samples = Scrape();
    return std::pair(samples[OfRun("train_loss", 0)], samples[OfRun("val_loss", 0)]);
  };
  Report(worker_, id, {started_, step(1)}).get();
  EXPECT_THAT(Scrape(), Not(Contains(Key(OfRun("val_loss", 0)))));
  Report(worker_, id, {Progress{1, {{"val_loss", 5}}}}, 2).get();
  EXPECT_EQ(losses(), std::pair(9.0, 5.0));
  Report(worker_, id, {step(2), Progress{2, {{"val_loss", 4}}}}, 3).get();
  EXPECT_EQ(losses(), std::pair(8.0, 4.0));
  Report(worker_, id, {step(3)}, 5).get();
  Report(worker_, id, {Progress{1, {{"val_loss", 5}}}}, 2).get();  // Repeated.
  EXPECT_EQ(losses(), std::pair(7.0, 4.0));
}

TEST_F(MetricsTest, ReplayedAndRepeatedStepsAreNoNews) {
  Submit("sweep", 0, 1);
  const RankId id = Poll(worker_, 1).at(0).id;
  const auto step = [](int64_t number) { return Progress{number, {{"train_loss", 10 - number}}}; };
  Report(worker_, id, {Started{2, "tuned", "cpu", 1, 6}, step(1)}).get();
  EXPECT_THAT(Scrape(), Not(Contains(Key(OfRun("train_loss", 0)))));
  Report(worker_, id, {step(2)}, 2).get();
  Report(worker_, id, {step(3)}, 3).get();
  Report(worker_, id, {step(2)}, 2).get();
  Samples samples = Scrape();
  EXPECT_EQ(samples[OfRun("train_loss", 0)], 7);
  EXPECT_LT(samples[OfRun("progress_age_seconds", 0)], samples[OfRun("checkpoint_age_seconds", 0)]);

  Restart();
  Report(worker_, id, {step(4), Checkpointed{4}}, 4).get();
  samples = Scrape();
  EXPECT_EQ(samples[OfRun("train_loss", 0)], 6);
  EXPECT_EQ(samples.at(OfRun("progress_age_seconds", 0)),
            samples.at(OfRun("checkpoint_age_seconds", 0)));
  EXPECT_EQ(samples[R"(ablate_slots{state="busy"})"], 1);
  EXPECT_EQ(samples.at(R"(ablate_slots{state="withheld"})"), 0);
}

TEST_F(MetricsTest, SpeedIsTokensOverTime) {
  Submit("sweep", 0, 1);
  const auto step = [](int64_t number, double speed) {
    return Progress{number, {{"tokens_per_second", speed}}};
  };
  Report(worker_, Poll(worker_, 1).at(0).id, {started_, step(1, 100), step(2, 400)}).get();
  EXPECT_DOUBLE_EQ(Scrape()[OfRun("tokens_per_second", 0)], 160);
}

TEST_F(MetricsTest, WhatIsRolledBackDoesNotCount) {
  Submit("sweep", 0, 2);
  const RankId id = Poll(worker_, 1).at(0).id;
  // The run's end is noted, and then the start of the next one fails.
  Sql(dir_.path(),
      "CREATE TRIGGER jam BEFORE INSERT ON _attempt BEGIN SELECT RAISE(ABORT, 'jam'); END");
  EXPECT_THROW(Report(worker_, id, {started_, success_}).get(), Error);
  Samples samples = Scrape();
  EXPECT_EQ(samples.at("ablate_database_writable"), 0);
  EXPECT_EQ(samples.at("ablate_commit_failures_total"), 1);
  EXPECT_EQ(samples.at(R"(ablate_runs_ended_total{state="succeeded"})"), 0);
  EXPECT_THAT(samples, Contains(Key(OfRun("step", 0))));

  Sql(dir_.path(), "DROP TRIGGER jam");
  Report(worker_, id, {started_, success_}).get();
  samples = Scrape();
  EXPECT_EQ(samples.at("ablate_database_writable"), 1);
  EXPECT_EQ(samples.at(R"(ablate_runs_ended_total{state="succeeded"})"), 1);
}

TEST_F(MetricsTest, OnlyAConnectedWorkerHasGpus) {
  coordinator_->ReportGpus(worker_, OneGpu(0.25));
  Poll(worker_, 1);
  coordinator_->ReportGpus({"a", "an earlier life"}, OneGpu(0.25));
  EXPECT_THAT(Scrape(), Not(Contains(Key(StartsWith("ablate_gpu_")))));
  coordinator_->ReportGpus(worker_, OneGpu(0.5));
  EXPECT_EQ(Scrape()[R"(ablate_gpu_utilization_ratio{worker="a",gpu="0"})"], 0.5);
  Poll({"a", "2"}, 1);
  Samples samples = Scrape();
  EXPECT_THAT(samples, Not(Contains(Key(StartsWith("ablate_gpu_")))));
  EXPECT_EQ(samples[R"(ablate_worker_departures_total{cause="restarted"})"], 1);
}

}  // namespace
}  // namespace ablate::server
