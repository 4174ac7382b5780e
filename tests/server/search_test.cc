// A search through the real scheduler and database. What it decides is tested with the statistics.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "common/core/identity/identity.h"
#include "server/coordinator/ledger.h"
#include "tests/server/support.h"
#include "tests/statistics/searched_sweep.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

// A coordinator's folder with a search whose losses are noisy, and whose answer is `needed`.
class SearchLab {
 public:
  explicit SearchLab(std::string needed) : needed_(std::move(needed)) {
    Reopen();
    Define();
  }

  void Reopen() {
    ledger_.reset();
    ledger_.emplace(folder_, SchedulerPolicy{.lease = std::chrono::hours(1)});
    Commit(WorkerPolled{kWorker, CpuSlots(4)});
  }

  SweepDefined Define(const std::string& user = "a", double margin = 0.1) {
    SearchedSweep sweep(needed_.size(), 3);
    sweep.design.search->margin = margin;
    std::vector<RunDefinition> runs;
    for (const RunResult& run : sweep.runs) {
      RunSpec spec = SmallSpec(run.seed, "d");
      spec.model.layer_mixers.assign(needed_.size(), "mlp");
      Execution execution;
      KeepStandard(StandardLayersOf(run.labels), {}, spec, execution);
      runs.push_back(DefineRun(std::make_shared<CellLabels>(run.labels), spec, execution));
      runs.back().id = RunId(spec);
    }
    const SweepDefined counts = ledger_->Submit("s", 0, runs, sweep.design, {user, "/s.yaml"});
    ledger_->Commit();
    return counts;
  }

  void Commit(const Input& input) {
    ledger_->Apply(input);
    ledger_->Commit();
  }

  std::vector<RankId> Ranks() { return ledger_->scheduler().RanksOf(kWorker); }

  RunSpec SpecOf(const RankId& rank) {
    return ParseRunSpec(Ask("SELECT spec FROM _spec WHERE run = '" + rank.run + "'"));
  }

  void Succeed(const RankId& rank) {
    const RunSpec spec = SpecOf(rank);
    EXPECT_EQ(RunId(spec), rank.run);
    double loss = 3 + static_cast<double>(std::stoi(rank.run.substr(0, 2), nullptr, 16)) / 1e4;
    for (size_t layer = 0; layer < needed_.size(); ++layer) {
      if (needed_[layer] == 'S' && spec.model.layer_mixers[layer] != kStandardVariant) loss += 1;
    }
    Commit(RankFinished{rank, {Outcome::kSucceeded, 300, {{"val_loss", loss}}}});
  }

  // Until nothing runs. The run with these layers is left to `lose`.
  void Work(const std::vector<std::string>& lost = {},
            const std::function<void(const RankId&)>& lose = {}) {
    while (!Ranks().empty()) {
      const RankId rank = Ranks().front();
      SpecOf(rank).model.layer_mixers == lost ? lose(rank) : Succeed(rank);
    }
  }

  std::string Ask(const std::string& sql) { return Sql(folder_.path(), sql); }
  std::string Runs() { return Ask("SELECT run, labels, seed, state FROM runs ORDER BY 1, 2"); }
  std::string Found() {
    const std::string labels =
        Ask("SELECT DISTINCT labels FROM runs WHERE arm = 'mlp/search' AND stage = 'verdict'");
    return labels.empty() ? "" : MapOf(StandardLayersOf(ParseLabels(labels)));
  }

 private:
  inline static const WorkerId kWorker = {"w", "1"};

  std::string needed_;
  test::TemporaryDirectory dir_;
  Folder folder_{dir_.path()};
  std::optional<Ledger> ledger_;
};

TEST(Search, NeitherOrderNorRestartsNorResubmissionsChangeItsRuns) {
  SearchLab plain("S...S.");
  plain.Work();
  EXPECT_EQ(plain.Found(), "S...S.");
  for (unsigned seed = 0; seed < 3; ++seed) {
    SearchLab lab("S...S.");
    std::mt19937 random(seed);
    for (std::vector<RankId> ranks; ranks = lab.Ranks(), !ranks.empty();) {
      lab.Succeed(ranks[random() % ranks.size()]);
      if (random() % 4 == 0) lab.Reopen();
      if (random() % 6 == 0) {
        EXPECT_EQ(lab.Define().dropped, 0);
      }
    }
    EXPECT_EQ(lab.Runs(), plain.Runs());
    EXPECT_EQ(lab.Ask("SELECT max(attempt) FROM attempts"), "1");
  }
}

TEST(Search, AFailedOrCancelledTrialStopsItUntilItHasAResult) {
  SearchLab plain("..S.");
  plain.Work();
  SearchLab lab("..S.");
  const std::vector<std::string> trial = {"mlp", "standard", "standard", "standard"};
  lab.Work(trial, [&](const RankId& rank) { lab.Commit(RankFinished{rank, {Outcome::kRefused}}); });
  EXPECT_EQ(lab.Found(), "");
  lab.Commit(SteerSweep{Steering::kRetry, "s"});
  lab.Work(trial, [&](const RankId& rank) {
    lab.Commit(SteerRun{Steering::kCancel, rank.run});
    lab.Commit(RankFinished{rank, {Outcome::kInterrupted}});
  });
  EXPECT_EQ(lab.Ask("SELECT count(*) FROM runs WHERE stage = 'search'"), "5");
  lab.Define();
  lab.Work();
  EXPECT_EQ(lab.Runs(), plain.Runs());
}

TEST(Search, SharesTheRunsOfTheArmThatItComesTo) {
  for (const std::string needed : {".S.S", "SSSS"}) {
    SearchLab lab(needed);
    lab.Work();
    lab.Reopen();
    EXPECT_EQ(lab.Found(), needed);
    EXPECT_EQ(lab.Ask("SELECT count(*), count(DISTINCT run) FROM results WHERE stage = 'verdict'"),
              "9|6");
    EXPECT_EQ(lab.Define().added, 0);
  }
}

TEST(Search, TrainsTheRunsOfACancelledArmIfItComesToThem) {
  SearchLab lab(".S.S");
  lab.Commit(SteerSweep{Steering::kCancel, "s", "mlp/even"});
  lab.Work();
  EXPECT_EQ(lab.Ask("SELECT DISTINCT state FROM runs WHERE arm = 'mlp/search'"), "succeeded");
  EXPECT_EQ(lab.Found(), ".S.S");
}

TEST(Search, AnotherOriginMayRepeatItButNotChangeIt) {
  SearchLab lab("..S.");
  lab.Work();
  EXPECT_EQ(lab.Define("b").dropped, 0);
  EXPECT_THAT(RefusalOf([&] { lab.Define("b", 2); }), ::testing::HasSubstr("would drop"));
}

}  // namespace
}  // namespace ablate::server
