#include <set>
#include <tuple>
#include <utility>

#include "common/study/statistics/reference.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Ladder : public SweepFixture {
 protected:
  static std::string With(const std::string& ladder, const std::string& rest = "") {
    return kSweep + "ladder: " + ladder + "\n" + rest;
  }
  static inline const std::string kRungs =
      "[{model.hidden: 16, train.tokens: 320}, {model: {hidden: 32, layers: 2}, train.tokens: "
      "1280},"
      " {model.hidden: 48, train: {steps: 90, lr: 1e-3}}]";
};

TEST_F(Ladder, GivesTheRunsOfOneSweepForEachRung) {
  Strings ids;
  for (const Strings& rung : {Strings{"model.hidden=16", "train.tokens=320"},
                              {"model.hidden=32", "model.layers=2", "train.tokens=1280"},
                              {"model.hidden=48", "train.steps=90", "train.lr=1e-3"}}) {
    for (const std::string& id : Ids(kSweep, rung)) ids.push_back(id);
  }
  EXPECT_EQ(Ids(With(kRungs)), ids);
  EXPECT_EQ(Ids(kSweep, {"ladder=" + kRungs}), ids);
  EXPECT_EQ(Ids(With(kRungs), {"ladder=[]"}), Ids(kSweep));
}

TEST_F(Ladder, IsOneMoreAxisOfTheGrid) {
  const std::vector<SweepRun> runs = Runs(With(kRungs, "grid: {train.batch: [4, 8]}"));
  ASSERT_EQ(runs.size(), 12);
  EXPECT_EQ(runs[3].labels.grid, R"({"model.hidden":16,"train.batch":8,"train.tokens":320})");
  EXPECT_EQ(runs[3].labels.rung, R"({"model.hidden":16,"train.tokens":320})");
  std::set<std::string> points;
  for (size_t i = 0; i < runs.size(); i += 2) {
    EXPECT_EQ(runs[i].labels.point, runs[i + 1].labels.point);
    points.insert(runs[i].labels.point);
  }
  EXPECT_EQ(points.size(), 6);
  EXPECT_EQ(Runs(kSweep).front().labels.rung, "{}");
}

TEST_F(Ladder, ComposesWithArmsTuningAndBudgets) {
  const std::string rest =
      "arms: {deep: {model.layers: 8}}\nmatch: parameters\ntune: {train.lr: [1e-3, 1e-2]}\n";
  const Strings rungs = {"{model.hidden: 16, model.ffn: 256, train.flops: 1e9}",
                         "{model.hidden: 32, model.ffn: 512, train.flops: 1e10}"};
  std::multiset<std::string> alone;
  for (const Strings& rung : {Strings{"model.hidden=16", "model.ffn=256", "train.flops=1e9"},
                              {"model.hidden=32", "model.ffn=512", "train.flops=1e10"}}) {
    for (const std::string& id : Ids(kSweep + rest, rung)) alone.insert(id);
  }
  const Strings ids = Ids(With("[" + rungs[0] + ", " + rungs[1] + "]", rest));
  EXPECT_EQ(std::multiset(ids.begin(), ids.end()), alone);
  EXPECT_THAT(notes, HasSubstr("a trend needs 3 rungs, and the ladder has 2"));
}

TEST_F(Ladder, TakesOptionsAndResources) {
  const std::vector<SweepRun> runs =
      Runs(With("[{model.hidden: 16, options.sliding_window.window: 2},"
                " {model.hidden: 32, options.sliding_window.window: 4, resources.ranks: 2}]"),
           {"variants=[sliding_window]"});
  ASSERT_EQ(runs.size(), 4);
  EXPECT_EQ(runs[1].execution.ranks, 1);
  EXPECT_EQ(runs[3].execution.ranks, 2);
  EXPECT_EQ(runs[2].labels.grid, R"({"model.hidden":32,"options.sliding_window.window":4})");
  EXPECT_EQ(runs[3].id, Ids(kSweep, {"variants=[sliding_window]", "model.hidden=32",
                                     "options.sliding_window.window=4"})[1]);
}

TEST_F(Ladder, YieldsToAnOverride) {
  for (const SweepRun& run : Runs(With(kRungs), {"train.steps=7"}))
    EXPECT_EQ(run.spec.recipe.steps, 7);
  EXPECT_THAT(notes, HasSubstr("--set train.steps=7 replaces the ladder's train.tokens"));
  const std::vector<SweepRun> runs = Runs(With(kRungs), {"ladder.2.train.steps=7"});
  EXPECT_EQ(runs[0].spec.recipe.steps, 10);
  EXPECT_EQ(runs[2].spec.recipe.steps, 7);
  EXPECT_EQ(runs[2].spec.model.hidden, 32);
}

TEST_F(Ladder, NamesARungByAnyOfItsKeys) {
  const Design design = Plan(With(kRungs, "against: model.hidden=16")).submission.design;
  std::vector<CellLabels> cells;
  for (const SweepRun& run : Runs(With(kRungs))) cells.push_back(run.labels);
  EXPECT_EQ(Counterparts(cells, design.against),
            (std::vector<std::vector<size_t>>{{0}, {1}, {0}, {1}, {0}, {1}}));
}

TEST_F(Ladder, IsRefusedWithTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {With("{model.hidden: [16, 32]}"), "ladder must be a list of rungs"},
           {With("[16, 32]"), "a rung of the ladder must be a map"},
           {With("[{model.hidden: 32}, {}]"), "a rung of the ladder must be a map"},
           {With("[{hidden: 32}]"), "model.hidden"},
           {With("[{seeds: 3}]"), "seeds belongs at the top of the file, not under ladder"},
           {With("[{model.hidden: wide}]"), "sweep.yaml:5: model.hidden must be"},
           {With("[{train.steps: 5, train.tokens: 64}]"), "not both"},
           {With("[{model.hidden: 32}, {resources.ranks: 2}]"),
            "rung 2 of the ladder sets nothing"},
           {kSweep + "ladder.model.hidden: 32", "has its rung's number"},
           {kSweep + "ladder.2.model.hidden: 32", "rung 1 of the ladder sets nothing"},
           {With(kRungs, "grid: {train.flops: [1e9]}"), "is both on the ladder and on the grid"},
           {With(kRungs, "tune: {train.lr: [1e-3, 1e-2]}"), "is both tuned and on the ladder"},
           {With(kRungs, "arms: {a: {model.layers: 6}}"), "is both set by arm a and on the ladder"},
           {"variants: sliding_window\n" + kSections +
                "ladder: [{model.hidden: 16, options.sliding_window.window: 2},"
                " {model.hidden: 16, options.sliding_window.window: 4}]",
            "rungs 1 and 2 of the ladder differ only in options"}}) {
    EXPECT_THAT(Refusal(text), HasSubstr(cause)) << text;
  }
}

class ProbeSeeds : public SweepFixture {
 protected:
  std::string NotesWith(const Strings& overrides) {
    Plan(
        "variants: [mlp, approx, nonapprox]\nmodel: {hidden: 16, layers: 2, heads: 2, context: "
        "32}\n"
        "data: {probe: mqar, pairs: 4, vocabulary: 64}\ntrain: {steps: 20, batch: 4}\n",
        overrides);
    return notes;
  }
};

TEST_F(ProbeSeeds, AreSaidToBeTooFewUntilAVerdictIsPossible) {
  const std::string rungs = "ladder=[{data.pairs: 2}, {data.pairs: 4}, {data.pairs: 8}]";
  for (const auto& [change, key, needed] : std::vector<std::tuple<std::string, std::string, int>>{
           {"name=plain", "seeds", 7},
           {"variants=[mlp]", "seeds", 6},
           {"tune.train.lr=[1e-3, 1e-2]", "seeds", 7},
           {"against=mlp", "seeds", 7},
           {rungs, "seeds", 9},
           {"seeds.min=3", "seeds.max", 8}}) {
    EXPECT_THAT(NotesWith({change, key + "=" + std::to_string(needed - 1)}),
                HasSubstr("needs at least " + std::to_string(needed) + " seeds"));
    EXPECT_THAT(NotesWith({change, key + "=" + std::to_string(needed)}), Not(HasSubstr("too few")));
  }
  EXPECT_THAT(NotesWith({"seeds={min: 3, max: 12, metric: val_loss}"}),
              HasSubstr("at least 8 seeds, and the sweep may stop at 3; raise seeds.min\n"));
  EXPECT_THAT(NotesWith({"seeds={min: 3, max: 5, metric: val_loss}"}),
              HasSubstr("raise seeds.min and seeds.max"));
  EXPECT_THAT(NotesWith({"seeds={min: 8, max: 12, metric: val_loss}"}), Not(HasSubstr("too few")));
  EXPECT_THAT(NotesWith({"baseline=false"}), Not(HasSubstr("too few")));
  Plan(kSweep);
  EXPECT_THAT(notes, Not(HasSubstr("too few")));
}

}  // namespace
}  // namespace ablate::test
