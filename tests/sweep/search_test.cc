#include <format>
#include <map>
#include <set>

#include "client/sweep/plan_costs.h"
#include "common/core/identity/identity.h"
#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

const std::string kSearchOfMlp = "search: {variant: mlp, margin: 0.02}\n" + kSections;

class SearchPlanTest : public SweepFixture {
 protected:
  // The same file with each of the 16 placements, and with a search, must give the same runs.
  void ExpectEveryPlacementAsPlanned(const std::string& variant, const Strings& overrides) {
    SCOPED_TRACE(variant + " " + testing::PrintToString(overrides));
    const sweep::SweepPlan plan = PlanWithLayerFacts(
        std::format("search: {{variant: {}, margin: 1}}\n{}", variant, kSections), overrides);
    const SearchedCell& cell = plan.submission.design.search->cells.at(0);
    const SweepRun& pattern =
        *std::ranges::find(plan.submission.runs, cell.labels, &SweepRun::labels);

    std::string placements;
    for (int bits = 0; bits < 15; ++bits) {
      placements += "{standard: [";
      for (int layer = 0; layer < 4; ++layer) {
        if ((bits >> layer & 1) != 0) placements += std::format("{}, ", layer + 1);
      }
      placements += "]}, ";
    }
    const sweep::SweepPlan listed = PlanWithLayerFacts(
        std::format("variants: {}\nplacements: [{}]\n{}", variant, placements, kSections),
        overrides);
    ASSERT_EQ(listed.submission.runs.size(), 16);
    for (const SweepRun& expected : listed.submission.runs) {
      SweepRun made = pattern;
      KeepStandard(StandardLayersOf(expected.labels), cell.budget, made.spec, made.execution);
      EXPECT_EQ(Serialize(made.spec), Serialize(expected.spec));
      EXPECT_EQ(Serialize(made.execution), Serialize(expected.execution));
    }
    const sweep::TotalCost most = CostRangeOf(plan.submission, CostsOf(plan)).most;
    const std::vector<sweep::RunCost> costs = CostsOf(listed);
    const double dearest = std::ranges::max(costs, {}, &sweep::RunCost::flops).flops;
    EXPECT_NEAR(most.flops, costs.front().flops + 13 * dearest, 0.01 * most.flops);
  }

  // A Python variant has more parameters and FLOPs in each later layer.
  sweep::SweepPlan PlanWithLayerFacts(const std::string& text, const Strings& overrides) {
    const auto judge = [](std::vector<sweep::Trial>& asked) {
      for (sweep::Trial& trial : asked) {
        if (trial.file.empty()) continue;
        sweep::PythonFacts& found = trial.python.emplace();
        found.flops = 0;
        for (int layer = 0; layer < 4; ++layer) {
          if (trial.spec.model.layer_mixers[layer] != kPythonVariant) continue;
          found.parameters += found.layer_parameters.emplace_back(100 * (layer + 1));
          *found.flops += found.layer_flops.emplace_back(500 * (layer + 1));
        }
      }
    };
    return sweep::PlanSweep(Write("sweep.yaml", text), overrides, [](std::string_view) {}, judge);
  }
};

TEST_F(SearchPlanTest, AnUnlistedRunIsTheOneThatPlanningWouldGive) {
  Write("mine.py", "class Mixer: pass\n");
  Write("fixed.txt", Words(0, 100));
  const Strings budgets = {"match=parameters", "train.flops=1e9", "train.schedule=wsd"};
  ExpectEveryPlacementAsPlanned("mlp", {});
  ExpectEveryPlacementAsPlanned("gated_deltanet", budgets);
  ExpectEveryPlacementAsPlanned("mine.py", budgets);
  ExpectEveryPlacementAsPlanned("sliding_window", {"options.sliding_window.window=2"});
  ExpectEveryPlacementAsPlanned("fixed_seq_qk",
                                {"data.fixed_text=" + (folder.path() / "fixed.txt").string(),
                                 "train.flops=1e9", "train.warmup=3"});
  ExpectEveryPlacementAsPlanned("mlp", {"resources.memory=192MB", "train.batch=512"});
}

TEST_F(SearchPlanTest, ListsItsFirstTrialsAndBoundsItsCost) {
  const sweep::SweepPlan plan = Plan(kSearchOfMlp + "variants: mlp\nseeds: [0, 1, 2000001]\n");
  const std::vector<sweep::RunCost> costs = CostsOf(plan);
  std::map<std::string, int> started;
  std::set<uint64_t> seeds;
  for (size_t i = 0; i < costs.size(); ++i) {
    const SweepRun& run = plan.submission.runs[i];
    EXPECT_EQ(run.id, RunId(run.spec));
    if (!costs[i].in_reserve) ++started[run.labels.arm + " " + run.labels.stage];
    if (run.labels.stage == kSearchStage) seeds.insert(run.spec.seed);
  }
  EXPECT_EQ(started,
            (std::map<std::string, int>{
                {"baseline verdict", 3}, {"mlp/uniform verdict", 3}, {"mlp/search search", 5}}));
  EXPECT_EQ(seeds.size(), kSearchSeeds);
  EXPECT_FALSE(seeds.contains(2'000'001));
  const sweep::CostRange range = CostRangeOf(plan.submission, costs);
  EXPECT_EQ(range.least.runs, 9 + 5);
  EXPECT_EQ(range.most.runs, 9 + 12);

  const sweep::SweepPlan alone = Plan(kSearchOfMlp);
  const sweep::SweepPlan uniform = Plan(kSweep);
  EXPECT_EQ(DescribeWhatIsEqual(alone.submission, CostsOf(alone)),
            DescribeWhatIsEqual(uniform.submission, CostsOf(uniform)));
}

TEST_F(SearchPlanTest, HasACellAtEachPointAndValueAndGivesAdaptiveSeedsItsQuestion) {
  const Submission submission =
      Plan(kSearchOfMlp, {"grid.model.layers=[2, 3]", "tune.train.lr=[1e-3, 1e-2]",
                          "seeds={min: 2, max: 4}", "search.metric=train_loss", "against=mlp"})
          .submission;
  const Design& design = submission.design;
  EXPECT_EQ(design.search->cells.size(), 2 * design.tuning->values.size());
  EXPECT_EQ(design.seed_rule, (SeedRule{2, 4, 0.02, "train_loss"}));
  EXPECT_EQ(design.against.arm, "mlp/search");
  EXPECT_EQ(ParseDesign(Serialize(design)), design);
  std::vector<CellLabels> cells;
  cells.reserve(submission.runs.size());
  for (const SweepRun& run : submission.runs) cells.push_back(run.labels);
  CheckDesign(design, cells);
}

TEST_F(SearchPlanTest, RefusesWhatItCannotSearch) {
  const auto expect = [&](const std::string& search, const std::string& message) {
    EXPECT_THAT(Refusal("search: " + search + "\n" + kSections), testing::HasSubstr(message));
  };
  expect("mlp", "a map of keys and values");
  expect("{variant: mlp}", "search.margin is missing");
  expect("{margin: 1}", "search.variant is missing");
  expect("{variant: mlp, margin: 0}", "above 0");
  expect("{variant: [mlp, gla], margin: 1}", "one variant");
  expect("{variants: mlp, margin: 1}", "'variant'");
  expect("{variant: standard, margin: 1}", "name another");
  expect("{variant: mpl, margin: 1}", "'mlp'");
  expect("{variant: mlp, margin: 1, metric: piqa.acc}", "needs the task in eval.tasks");
  EXPECT_THAT(Refusal(kSearchOfMlp, {"baseline=false"}),
              testing::HasSubstr("remove `baseline: false`"));
  EXPECT_EQ(Refusal(kSearchOfMlp, {"baseline=false", "variants=gla", "against=gla"}), "accepted");
  EXPECT_THAT(Refusal(kSearchOfMlp, {"model.layers=129"}),
              testing::HasSubstr("at most 128 layers"));
}

}  // namespace
}  // namespace ablate::test
