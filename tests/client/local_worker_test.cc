#include "client/access/local_worker.h"

#include <gtest/gtest.h>

#include "common/base/error.h"

namespace ablate {
namespace {

Submission RunsOfWidth(int64_t hidden, int count, const Execution& execution = {}) {
  const RunSpec spec{.model = {.hidden = hidden,
                               .ffn = 4 * hidden,
                               .heads = 4,
                               .kv_heads = 4,
                               .context = 512,
                               .vocabulary = 4096,
                               .layer_mixers = std::vector<std::string>(12, "standard")},
                     .recipe = {.steps = 10, .batch = 32}};
  return {.runs = std::vector<SweepRun>(count, {.spec = spec, .execution = execution})};
}

int SlotsFor(const Submission& submission, int cores = 32, double memory_bytes = 80e9) {
  const Hardware hardware{.cores = cores, .gpus = {"0", "1"}, .gpu_memory_bytes = memory_bytes};
  return FitLocalWorker(submission, 0, hardware).slots;
}

TEST(FitLocalWorker, SmallRunsShareGpusAndOneLargeRunKeepsThemFromIt) {
  Submission submission = RunsOfWidth(64, 20);
  EXPECT_EQ(SlotsFor(submission), 8);
  submission.runs.push_back(RunsOfWidth(768, 1).runs[0]);
  EXPECT_EQ(SlotsFor(submission), 2);
}

TEST(FitLocalWorker, SharingNeedsMemoryCoresAndEnoughRuns) {
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 20), 32, 2e9), 2);
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 20), 32, 0), 2);
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 20), 5), 5);
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 20, {.threads = 8})), 4);
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 3)), 3);
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 1)), 2);
}

TEST(FitLocalWorker, GangsAndSweepsThatSeekAVerdictOnSpeedShareNothing) {
  EXPECT_EQ(SlotsFor(RunsOfWidth(64, 20, {.ranks = 2})), 2);
  Submission submission = RunsOfWidth(64, 20);
  submission.design.seed_rule = {.min = 3, .max = 5, .metric = "tokens_per_second"};
  EXPECT_EQ(SlotsFor(submission), 2);
}

TEST(FitLocalWorker, MoreSlotsMakeNoRoomForAGangAndNorDoMigSlices) {
  const Submission gang = RunsOfWidth(64, 1, {.ranks = 2});
  EXPECT_THROW(FitLocalWorker(gang, 8, {.gpus = {"0"}}), BadInput);
  EXPECT_THROW(FitLocalWorker(gang, 0, {.gpus = {"MIG-a", "MIG-b"}}), BadInput);
  EXPECT_EQ(FitLocalWorker(gang, 8, {.gpus = {"0", "1"}}).shared_gpus, 2);
}

}  // namespace
}  // namespace ablate
