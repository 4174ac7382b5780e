#include <format>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ablate/costs.h"
#include "common/core/identity/identity.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

class PlanningProbes : public SweepFixture {
 protected:
  static std::string With(const std::string& rest = "",
                          const std::string& data = "probe: mqar, pairs: 4, vocabulary: 64") {
    return std::format(
        "variants: mlp\nmodel: {{hidden: 16, layers: 2, heads: 2, context: 32}}\n"
        "train: {{steps: 20, batch: 4}}\ndata: {{{}}}\n{}\n",
        data, rest);
  }
};

TEST_F(PlanningProbes, TakesNoTextAndPutsEachSettingIntoTheId) {
  const sweep::SweepPlan plan =
      Plan(With("grid: {data.pairs: [2, 8], data.vocabulary: [32, 64], model.context: [32, 48]}",
                "probe: mqar"));
  EXPECT_TRUE(plan.datasets.empty());
  EXPECT_FALSE(std::filesystem::exists(cache()));
  EXPECT_THAT(notes, testing::Not(testing::HasSubstr("text")));
  std::set<std::string> ids;
  std::set<std::string> points;
  for (const SweepRun& run : plan.submission.runs) {
    ids.insert(run.id);
    points.insert(run.labels.point);
    EXPECT_EQ(ParseRunSpec(Serialize(run.spec)), run.spec);
    EXPECT_EQ(ParseLabels(Serialize(run.labels)), run.labels);
    EXPECT_EQ(UsualMetric(run.labels), "mqar.acc");
    EXPECT_EQ(run.labels.unit, "mqar");
  }
  EXPECT_EQ(ids.size(), 16);
  EXPECT_EQ(points.size(), 8);
  const RunSpec& first = plan.submission.runs.front().spec;
  EXPECT_EQ(first.model.vocabulary, 32);
  EXPECT_THAT(Serialize(first), testing::HasSubstr(R"("probe":{"answers":2,"name":"mqar"})"));
  EXPECT_THAT(Serialize(Runs(kSweep).front().spec), testing::Not(testing::HasSubstr("probe")));
  EXPECT_NE(Ids(With()), Ids(With("", "probe: selective_copy, tokens: 4, vocabulary: 64")));
}

TEST_F(PlanningProbes, TunesAndAddsSeedsByAccuracy) {
  const std::string text = With("tune: {train.lr: [1e-3, 3e-3]}\nseeds: {min: 8, max: 12}");
  const Design design = Plan(text).submission.design;
  EXPECT_EQ(design.tuning->metric, "mqar.acc");
  EXPECT_EQ(design.seed_rule->metric, "mqar.acc");
  for (const std::string metric : {"val_loss", "mqar.acc"}) {
    EXPECT_EQ(Plan(text, {"seeds.metric=" + metric}).submission.design.seed_rule->metric, metric);
  }
  EXPECT_THAT(Refusal(text, {"seeds.metric=selective_copy.acc"}), testing::HasSubstr("mqar.acc"));
}

TEST_F(PlanningProbes, CountsTheHeadAtTheAnswersAlone) {
  const RunSpec run = Runs(With(), {"data.vocabulary=50000"}).front().spec;
  RunSpec on_text = run;
  on_text.probe.reset();
  EXPECT_EQ(StepFlops(on_text, 0.0) - StepFlops(run, 0.0), 3. * 2 * 4 * (32 - 4) * 16 * 50'000);
  const double unscored_logits = 4. * 4 * (32 - 4) * 50'000;
  EXPECT_NEAR(EstimateMemory(on_text, {}).peak_bytes - EstimateMemory(run, {}).peak_bytes,
              unscored_logits, 0.01 * unscored_logits);
  const std::string budget = std::format("train.flops={}", 100 * StepFlops(run, 0.0));
  EXPECT_EQ(Runs(With(), {"data.vocabulary=50000", budget}).front().spec.recipe.steps, 100);
}

TEST_F(PlanningProbes, AnOptionReplacesTheFilesDataWithItsSettings) {
  const std::string copy = With("", "probe: selective_copy, tokens: 3, vocabulary: 64");
  const std::string text = With("", "text: corpus, tokenizer: {train_bpe: 257}");
  EXPECT_EQ(Ids(With(), {"data.probe=selective_copy", "data.tokens=3"}), Ids(copy));
  EXPECT_EQ(Ids(text, {"data.probe=mqar", "data.pairs=4", "data.vocabulary=64"}), Ids(With()));
  EXPECT_EQ(Ids(With(), {"data.text=corpus", "data.tokenizer.train_bpe=257"}), Ids(text));
}

TEST_F(PlanningProbes, SaysWhenNoSeedsCouldConfirmASearchAndItsTrialsSkipEvaluation) {
  const std::string text = With("search: {variant: mlp, margin: 0.25}\neval: {indicators: 2}");
  for (const SweepRun& run : Runs(text, {"variants=standard", "seeds=10"})) {
    EXPECT_EQ(run.evaluations.empty(), run.labels.stage == kSearchStage);
  }
  EXPECT_THAT(notes, testing::HasSubstr("of 0.25, that takes at least 11 seeds"));
  Plan(text, {"variants=standard", "seeds=11"});
  EXPECT_THAT(notes, testing::Not(testing::HasSubstr("too few seeds")));
}

TEST_F(PlanningProbes, RefusesWhatCannotBe) {
  const std::string text = "text: corpus, tokenizer: {train_bpe: 257}, ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {With("", "probe: mqar, pairs: 9, vocabulary: 64"), "4: data.pairs is 9, but mqar fits at"},
      {With("grid: {data.pairs: [4, 9]}"), "5: data.pairs is 9, but mqar fits at most 8"},
      {With("grid: {model.context: [32, 15]}"), "at most 3 into a model.context of 15"},
      {With("", "probe: mqar, pairs: 4, vocabulary: 9"), "raise data.vocabulary to 10"},
      {With("", "probe: selective_copy, tokens: 16, vocabulary: 9"), "at most 15"},
      {With("", "probe: mqar, vocabulary: 64"), "data.pairs is missing"},
      {With("", "probe: mqar, pairs: 4"), "data.vocabulary is missing"},
      {With("", "probe: mqar, tokens: 4, vocabulary: 64"), "mqar takes data.pairs"},
      {With("", "probe: mqr"), "'mqar'"},
      {With("", text + "probe: mqar"), "not both"},
      {With("", text + "pairs: 4"), "only with data.probe"},
      {With("", text + "tokens: 1M"), "train.tokens"},
      {With("data.tokenizer: gpt2"), "data.tokenizer does not go with data.probe"},
      {With("data.fixed_text: corpus/0.txt"), "which has no text"},
      {With("eval: {tasks: piqa}"), "5: eval.tasks does not go with data.probe"},
      {With("arms: {short: {model.context: 16}}"), "5: model.context is the length of a probe's"},
      {With("tune: {model.context: [16, 32]}"), "different tests"},
      {With("arms: {easy: {data.pairs: 2}}"), "an arm takes no key of data"}};
  for (const auto& [file, cause] : cases) EXPECT_THAT(Refusal(file), testing::HasSubstr(cause));
  EXPECT_THAT(Refusal(With("ladder: [{data.pairs: 2}, {data.pairs: 4}, {data.pairs: 9}]")),
              testing::HasSubstr("5: data.pairs is 9"));
  EXPECT_THAT(Refusal(With("grid: {data.probe: [mqar, selective_copy]}", "vocabulary: 64")),
              testing::HasSubstr("on text or on one probe"));
}

}  // namespace
}  // namespace ablate::test
