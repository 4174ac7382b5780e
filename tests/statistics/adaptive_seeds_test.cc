#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <set>

#include "common/base/error.h"
#include "tests/statistics/drawn_sweep.h"

namespace ablate {
namespace {

using ::testing::ElementsAre;

const SeedRule kShortRule = {.min = 3, .max = 8, .margin = 0.02};

// Eight seeds of cells whose differences from the baseline alternate about a mean.
class SmallSweep {
 public:
  struct Shape {
    double mean = 0;
    double swing = 0;
  };
  static constexpr Shape kClear = {1, 0.001};
  static constexpr Shape kOpen = {0.03, 0.2};

  explicit SmallSweep(std::vector<Shape> cells) : cells_(cells.size() + 1) {
    cells.insert(cells.begin(), Shape());
    for (uint64_t seed = 0; seed < 8; ++seed) {
      for (size_t i = 0; i < cells_; ++i) {
        const double swing = seed % 2 == 0 ? cells[i].swing : -cells[i].swing;
        runs.push_back({LabelsOfCell(i), seed, "succeeded", 4 + cells[i].mean + swing});
      }
    }
  }

  void Lose(size_t cell, size_t seed, const std::string& state) {
    runs[seed * cells_ + cell].state = state;
    runs[seed * cells_ + cell].value.reset();
  }

  std::vector<int> Seeds(const SeedRule& rule = kShortRule) const {
    const std::vector<bool> wanted = Replayed(runs, {rule}).wanted;
    std::vector<int> seeds(cells_);
    for (size_t i = 0; i < runs.size(); ++i) seeds[i % cells_] += wanted[i] ? 1 : 0;
    return seeds;
  }

  std::vector<Finding> Findings() const { return Replayed(runs, {kShortRule}).Findings(); }

  std::vector<RunResult> runs;

 private:
  size_t cells_;
};

TEST(AdaptiveSeeds, OnlyOpenCellsAndTheirBaselineGetMore) {
  const SmallSweep sweep({SmallSweep::kClear, {0, 1e-5}, SmallSweep::kOpen});
  EXPECT_THAT(sweep.Seeds(), ElementsAre(8, 3, 3, 8));
  const std::vector<Finding> findings = sweep.Findings();
  EXPECT_EQ(findings[1].verdict, Verdict::kWorse);
  EXPECT_EQ(findings[1].cell.values.size(), 3);
  EXPECT_EQ(findings[2].verdict, Verdict::kEquivalent);
  EXPECT_EQ(findings[3].reason, Reason::kSeedNoise);
  EXPECT_THAT(SmallSweep({SmallSweep::kClear}).Seeds(), ElementsAre(3, 3));
  EXPECT_THAT(sweep.Seeds({.min = 3, .max = 8}), ElementsAre(8, 3, 8, 8));
  EXPECT_THAT(sweep.Seeds({.min = 4, .max = 4}), ElementsAre(4, 4, 4, 4));
  EXPECT_THAT(Replayed({}, {kShortRule}).wanted, ElementsAre());
}

TEST(AdaptiveSeeds, ALookWaitsForEveryOpenCell) {
  SmallSweep sweep({SmallSweep::kOpen, SmallSweep::kOpen});
  sweep.Lose(2, 4, "running");
  EXPECT_THAT(sweep.Seeds(), ElementsAre(5, 5, 5));
  EXPECT_EQ(sweep.Findings()[1].reason, Reason::kUnfinished);
  sweep.Lose(0, 1, "queued");
  EXPECT_THAT(sweep.Seeds(), ElementsAre(3, 3, 3));
  EXPECT_FALSE(sweep.Findings()[1].test.p) << "two pairs are no look";
}

TEST(AdaptiveSeeds, ARunWithoutAValueStopsOnlyWhatNeedsIt) {
  for (const std::string state : {"failed", "cancelled", "succeeded"}) {
    SmallSweep sweep({SmallSweep::kOpen, SmallSweep::kOpen});
    sweep.Lose(1, 3, state);
    EXPECT_THAT(sweep.Seeds(), ElementsAre(8, 4, 8));
    EXPECT_EQ(sweep.Findings()[1].reason, Reason::kUnfinished);
    sweep.Lose(0, 5, state);
    EXPECT_THAT(sweep.Seeds(), ElementsAre(6, 4, 6));
  }
}

TEST(AdaptiveSeeds, ASideThatDivergedGoesOnOnlyToLose) {
  SmallSweep sweep({{1, 0.001}, {-1, 0.001}, {1, 0.001}});
  sweep.Lose(1, 0, "diverged");
  sweep.Lose(2, 0, "diverged");
  for (size_t seed = 0; seed < 8; ++seed) sweep.Lose(3, seed, "diverged");
  EXPECT_THAT(sweep.Seeds(), ElementsAre(4, 4, 3, 3));
  EXPECT_EQ(sweep.Findings()[1].verdict, Verdict::kWorse);
  EXPECT_EQ(sweep.Findings()[2].reason, Reason::kDiverged);

  SmallSweep bad_baseline({{1, 0.001}, {-1, 0.001}});
  bad_baseline.Lose(0, 1, "diverged");
  EXPECT_THAT(bad_baseline.Seeds(), ElementsAre(4, 3, 4));
  EXPECT_EQ(bad_baseline.Findings()[1].reason, Reason::kBaselineDiverged);
  EXPECT_EQ(bad_baseline.Findings()[2].verdict, Verdict::kBetter);
}

TEST(AdaptiveSeeds, ALaterSeedOfTheBaselineTakesNoVerdictBack) {
  SmallSweep sweep({SmallSweep::kClear, {0.1, 0.2}});
  sweep.Lose(0, 4, "diverged");
  EXPECT_THAT(sweep.Seeds(), ElementsAre(5, 3, 5));
  EXPECT_EQ(sweep.Findings()[1].verdict, Verdict::kWorse);
}

TEST(AdaptiveSeeds, NoSpreadIsNoCertainty) {
  // The sign test's p is 1/128 at the eighth seed, and twice that at the seventh.
  EXPECT_THAT(SmallSweep({{1, 0}}).Seeds(), ElementsAre(8, 8));
  EXPECT_EQ(SmallSweep({{1, 0}}).Findings()[1].verdict, Verdict::kWorse);
  EXPECT_THAT(SmallSweep({{1, 0}, {0, 0}}).Seeds({.min = 3, .max = 8, .metric = "cache_bytes"}),
              ElementsAre(3, 3, 3));
}

TEST(AdaptiveSeeds, ACellThatCanHaveNoVerdictGetsTheLeast) {
  SmallSweep sweep({SmallSweep::kOpen});
  EXPECT_THAT(sweep.Seeds({.min = 3, .max = 8, .metric = "val_loss_skip"}), ElementsAre(3, 3));
  for (RunResult& run : sweep.runs) run.labels.arm += "/even";
  EXPECT_THAT(sweep.Seeds(), ElementsAre(3, 3));
}

TEST(SeedRule, IsRefusedOutOfRange) {
  EXPECT_NO_THROW(Validate(SeedRule{2, kMaxAdaptiveSeeds, 0, "piqa.acc"}));
  for (const SeedRule& rule :
       {SeedRule{1, 5}, SeedRule{4, 3}, SeedRule{3, kMaxAdaptiveSeeds + 1}, SeedRule{3, 5, -1},
        SeedRule{3, 5, std::numeric_limits<double>::quiet_NaN()}, SeedRule{3, 5, 0, "piqa.chance"},
        SeedRule{3, 5, 0, ""}}) {
    EXPECT_THROW(Validate(rule), BadInput);
  }
}

// Runs end one at a time in any order, some results are there before they are wanted, and some
// seeds diverge or fail. Each call starts from nothing, as after a restart.
TEST(AdaptiveSeeds, TheCourseDependsOnTheResultsAlone) {
  std::set<int64_t> sizes;
  for (unsigned trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    std::mt19937 random(trial);
    std::vector<RunResult> truth =
        DrawSweep({0.5, -0.06, 0.03, 0.012, 0}, 0.008, kShortRule.max, random);
    for (RunResult& run : truth) {
      if (random() % 40 != 0) continue;
      run.state = random() % 2 == 0 ? "diverged" : "failed";
      run.value.reset();
    }
    std::ranges::shuffle(truth, random);
    std::vector<RunResult> known = truth;
    for (RunResult& run : known) {
      if (random() % 4 != 0) run = {run.labels, run.seed, "queued"};
    }

    std::vector<bool> wanted(known.size());
    while (true) {
      const std::vector<bool> now = Replayed(known, {kShortRule}).wanted;
      std::vector<size_t> under_way;
      for (size_t i = 0; i < known.size(); ++i) {
        ASSERT_TRUE(now[i] || !wanted[i]) << "a run is no longer wanted";
        wanted[i] = now[i];
        if (wanted[i] && known[i].state == "queued") under_way.push_back(i);
      }
      if (under_way.empty()) break;
      const size_t next = under_way[random() % under_way.size()];
      known[next] = truth[next];
    }
    ASSERT_EQ(wanted, Replayed(truth, {kShortRule}).wanted);
    sizes.insert(std::ranges::count(wanted, true));

    // A table sees only the runs that were taken up.
    std::vector<RunResult> listed;
    for (size_t i = 0; i < known.size(); ++i) {
      if (wanted[i]) listed.push_back(known[i]);
    }
    const auto verdicts = [](const std::vector<RunResult>& runs) {
      std::map<CellLabels, std::pair<Verdict, std::optional<double>>> all;
      for (const Finding& finding : Replayed(runs, {kShortRule}).Findings()) {
        all[finding.cell.labels] = {finding.verdict, finding.p_adjusted};
        // Only the last seed, or a lost one, leaves a cell open.
        EXPECT_TRUE(finding.reason != Reason::kSeedNoise ||
                    finding.test.difference.count == kShortRule.max);
      }
      return all;
    };
    ASSERT_EQ(verdicts(listed), verdicts(truth));
  }
  EXPECT_GE(sizes.size(), 10) << "the trials are too much alike";
}

}  // namespace
}  // namespace ablate
