// The search as a procedure: with the others, and as the tables replay it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <set>

#include "common/base/error.h"
#include "tests/statistics/searched_sweep.h"

namespace ablate {
namespace {

// Takes up runs as the coordinator does, until it wants none that has not ended.
struct PlayedSearch {
  using Measure = std::function<std::optional<double>(const RunResult&)>;  // Nothing if it fails.

  PlayedSearch(SearchedSweep sweep, const Measure& measure) : design(std::move(sweep.design)) {
    std::vector<RunResult> runs = std::move(sweep.runs);
    for (size_t i = 0; i < runs.size(); ++i) runs[i].id = std::to_string(i);
    for (size_t before = SIZE_MAX; std::exchange(before, taken.size()) != taken.size();) {
      for (RunResult run : Replay(design, runs, results()).runs) {
        if (run.is_stand_in() || run.state != "queued") continue;
        if (run.is_unlisted()) {
          run.id = std::to_string(runs.size());
          runs.push_back(run);
        }
        const std::optional<double> value = measure(run);
        runs[std::stoul(run.id)].state = run.state = value ? "succeeded" : "failed";
        if (value) scores[run.id] = {*value, run.state};
        run.doubt = Doubt::kNone;
        taken.push_back(run);
      }
    }
    course = Replay(design, taken, results());
  }

  Results results() const {
    return [this](const std::string& /*metric*/) { return scores; };
  }

  Finding Row() const {
    const Search& search = *design.search;
    for (const Finding& finding : Conclude(design, course, Measured(course.runs, results(), ""),
                                           search.metric, search.margin, {})) {
      if (IsSearched(finding.cell.labels)) return finding;
    }
    throw Error("the search has no row");
  }

  std::string Found() const { return MapOf(StandardLayersOf(Row().cell.labels)); }

  Design design;
  Scores scores;
  std::vector<RunResult> taken;
  Course course;  // As a table has it, which knows only the runs that were taken up.
};

double LossNeeding(const std::string& map, const RunResult& run) {
  const LayerSet standard = StandardLayersOf(run.labels);
  double loss = 3 + static_cast<double>(run.seed % 5);
  for (size_t layer = 0; layer < map.size(); ++layer) {
    if (!standard[layer]) loss += map[layer] == 'S' ? 1 : (run.seed % 2 == 0 ? 0.002 : 0.001);
  }
  return loss;
}

PlayedSearch::Measure Needing(const std::string& map) {
  return [map](const RunResult& run) { return LossNeeding(map, run); };
}

TEST(SearchProcedure, JudgesWhatItFindsOnOtherSeeds) {
  const PlayedSearch played({6, 3}, Needing("S...S."));
  EXPECT_EQ(played.Found(), "S...S.");
  EXPECT_EQ(played.Row().verdict, Verdict::kEquivalent);
  EXPECT_THAT(played.Row().cell.values, testing::SizeIs(3));
  for (const RunResult& run : played.taken) {
    EXPECT_EQ(run.labels.stage == kSearchStage, run.seed >= kFirstSearchSeed);
  }
  const SearchRecord& record = played.course.searches.at(0);
  EXPECT_EQ(record.cell, played.Row().cell.labels);
  EXPECT_EQ(MapOf(record.tried.at(1).standard), ".SSSSS");
  EXPECT_NEAR(*record.tried.at(1).difference, 1, 1e-12);
  EXPECT_NEAR(*record.contributions.at(4), 1, 1e-12);
}

TEST(SearchProcedure, LuckOnItsOwnSeedsIsFoundOutByTheVerdict) {
  const PlayedSearch played({6, 3}, [](const RunResult& run) {
    return LossNeeding(run.labels.stage == kSearchStage ? "......" : "S.....", run);
  });
  EXPECT_EQ(played.Found(), "......");
  EXPECT_EQ(played.Row().verdict, Verdict::kWorse);
}

TEST(SearchProcedure, HasItsRowWhereItIsAnotherArmOrTheBaseline) {
  EXPECT_EQ(PlayedSearch({4, 3}, Needing(".S.S")).Found(), ".S.S");
  const PlayedSearch played({4, 2}, Needing("SSSS"));
  EXPECT_EQ(played.Found(), "SSSS");
  EXPECT_EQ(played.Row().verdict, Verdict::kEquivalent);
}

TEST(SearchProcedure, MoreOfAnAccuracyIsBetter) {
  SearchedSweep sweep(6, 3);
  sweep.design.search->metric = "mqar.acc";
  const PlayedSearch played(sweep,
                            [](const RunResult& run) { return -LossNeeding("..S...", run); });
  EXPECT_EQ(played.Found(), "..S...");
  EXPECT_NEAR(*played.course.searches.at(0).contributions.at(2), 1, 1e-12);
  EXPECT_NEAR(*played.course.searches.at(0).tried.at(3).difference, -1, 1e-12);
}

TEST(SearchProcedure, TriesAtTheBaselinesRateAndThenTunesWhatItFound) {
  const PlayedSearch played({4, 3, {1, 2, 4, 8}}, [](const RunResult& run) {
    const double rate = TunedValue(run.labels, {.key = "train.lr"});
    const bool is_standard = StandardLayersOf(run.labels) == LayersOf("SSSS");
    return LossNeeding("..S.", run) + std::abs(rate - (is_standard ? 4 : 2)) / 100;
  });
  EXPECT_EQ(played.Found(), "..S.");
  EXPECT_EQ(played.Row().cell.labels.tuned, R"({"train.lr":2})");
  for (const RunResult& run : played.taken) {
    if (run.labels.stage != kSearchStage) continue;
    EXPECT_EQ(run.labels.tuned, R"({"train.lr":4})");
  }
}

TEST(SearchProcedure, AdaptiveSeedsWaitForItAndThenGoByItsVerdict) {
  SearchedSweep sweep(4, 8);
  sweep.design.seed_rule = SeedRule{.min = 3, .max = 8, .margin = 0.1};
  const PlayedSearch played(sweep, [](const RunResult& run) {
    const bool swings = IsSearched(run.labels) && run.labels.stage == kVerdictStage;
    return LossNeeding("..S.", run) + (swings ? run.seed % 2 == 0 ? 0.3 : -0.3 : 0);
  });
  EXPECT_EQ(played.Row().cell.values.size(), 8);
  EXPECT_EQ(std::ranges::count(played.taken, "mlp/even",
                               [](const RunResult& run) { return run.labels.arm; }),
            3);
}

TEST(SearchProcedure, AFailedTrialStopsItAndADivergedOneDoesNot) {
  const auto with = [](std::optional<double> value) {
    return PlayedSearch({4, 3}, [=](const RunResult& run) {
      return StandardLayersOf(run.labels) == LayersOf(".SSS") ? value : LossNeeding("..S.", run);
    });
  };
  EXPECT_EQ(with(std::nullopt).Row().reason, Reason::kSearchStopped);
  EXPECT_EQ(with(std::nullopt).Found(), "");
  EXPECT_EQ(with(NAN).Found(), "S.S.");
  EXPECT_TRUE(with(NAN).course.searches.at(0).tried.at(1).has_diverged);
}

TEST(SearchProcedure, HasItsRowWhateverTheCoordinatorHasTakenUpSoFar) {
  PlayedSearch played({4, 3}, Needing("..S."));
  const std::vector<RunResult> all = played.taken;
  for (size_t count = 0; count <= all.size(); ++count) {
    const std::vector<RunResult> seen(all.begin(), all.begin() + static_cast<int>(count));
    played.course = Replay(played.design, seen, played.results());
    const bool is_placed = std::ranges::any_of(seen, [](const RunResult& run) {
      return IsSearched(run.labels) && run.labels.stage == kVerdictStage;
    });
    EXPECT_EQ(played.Row().reason == Reason::kSearching, !is_placed) << count;
  }
}

TEST(SearchProcedure, RefusesADesignThatItCouldNotFollow) {
  const auto refusal = [](const std::function<void(Search&)>& change) -> std::string {
    SearchedSweep sweep(4, 3);
    change(*sweep.design.search);
    std::vector<CellLabels> cells;
    cells.reserve(sweep.runs.size());
    for (const RunResult& run : sweep.runs) cells.push_back(run.labels);
    try {
      CheckDesign(ParseDesign(Serialize(sweep.design)), cells);
    } catch (const BadInput& error) {
      return error.what();
    }
    return "accepted";
  };
  using testing::HasSubstr;
  EXPECT_EQ(refusal([](Search&) {}), "accepted");
  EXPECT_THAT(refusal([](Search& s) { s.margin = 0; }), HasSubstr("must be above 0"));
  EXPECT_THAT(refusal([](Search& s) { s.metric = "x"; }), HasSubstr("no search can go by 'x'"));
  EXPECT_THAT(refusal([](Search& s) { s.seeds.pop_back(); }), HasSubstr("6 different seeds"));
  EXPECT_THAT(refusal([](Search& s) { s.cells.clear(); }), HasSubstr("needs a cell"));
  EXPECT_THAT(refusal([](Search& s) { s.cells[0].labels.point = "x"; }),
              HasSubstr("cells of the sweep"));
  EXPECT_THAT(refusal([](Search& s) { s.cells[0].budget.python_flops = {1}; }),
              HasSubstr("each of 4 layers"));
}

}  // namespace
}  // namespace ablate
