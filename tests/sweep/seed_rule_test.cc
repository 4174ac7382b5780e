#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

class SeedRules : public SweepFixture {
 protected:
  std::optional<SeedRule> Rule(const std::string& line, const Strings& overrides = {}) {
    return Plan(kSweep + line, overrides).submission.design.seed_rule;
  }
};

TEST_F(SeedRules, ListEveryRunUpToTheMost) {
  const std::string seeds = "seeds: {min: 2, max: 5, margin: 0.02}";
  EXPECT_EQ(Rule(seeds), (SeedRule{2, 5, 0.02}));
  EXPECT_EQ(Ids(kSweep + seeds), Ids(kSweep + "seeds: 5"));
  EXPECT_EQ(Rule("seeds.max: 6\nseeds.metric: train_loss"), (SeedRule{3, 6, 0, "train_loss"}));
  EXPECT_EQ(Rule("seeds: 5"), std::nullopt);
}

TEST_F(SeedRules, CanBeOverridden) {
  EXPECT_EQ(Rule("seeds: {min: 2, max: 5}", {"seeds.max=7"}), (SeedRule{2, 7}));
  EXPECT_EQ(Rule("seeds: 4", {"seeds.max=7"}), (SeedRule{4, 7}));
  EXPECT_EQ(Rule("seeds: 4", {"seeds={max: 7}"}), (SeedRule{3, 7}));
  EXPECT_EQ(Rule("seeds: {min: 2, max: 5}", {"seeds=3"}), std::nullopt);
}

TEST_F(SeedRules, TakeTheMetricsOfTheSweepsTasks) {
  Write("wikitext.jsonl", R"({"page": "abc def"})");
  const std::string text = "eval: {tasks: wikitext, task_dir: ., contexts: 4}\nseeds.max: 4";
  EXPECT_EQ(Rule(text, {"seeds.metric=wikitext.bits_per_byte@4"})->metric,
            "wikitext.bits_per_byte@4");
  EXPECT_THAT(Refusal(kSweep + text, {"seeds.metric=wikitext.acc"}),
              testing::HasSubstr("wikitext.word_perplexity"));
}

TEST_F(SeedRules, MistakesAreRefused) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"seeds: {}", "{min: 3, max: 12}"},
           {"seeds: {min: 3}", "seeds.max is missing"},
           {"seeds: {min: 1, max: 4}", "seeds.min must be a whole number from 2 to 100"},
           {"seeds: {min: 5, max: 4}", "max is 4"},
           {"seeds: {max: 101}", "seeds.max must be a whole number from 2 to 100"},
           {"seeds: {max: 4, margin: -1}", "seeds.margin must be at least 0"},
           {"seeds: {max: 4, margn: 1}", "did you mean 'margin'?"},
           {"seeds: {max: 4, metric: val_los}", "did you mean 'val_loss'?"},
           {"seeds: {max: 4, metric: piqa.acc}", "needs the task in eval.tasks"},
           {"seeds: {max: 4}\nbaseline: false", "remove `baseline: false`"},
           {"seeds.max: 4\nseeds: [1, 2]", "does not go with the list"},
           {"grid: {seeds.max: [4]}", "belongs at the top"}}) {
    EXPECT_THAT(Refusal(kSweep + line),
                testing::AllOf(testing::StartsWith("sweep.yaml:5: "), testing::HasSubstr(cause)));
  }
  EXPECT_FALSE(std::filesystem::exists(cache()));
}

}  // namespace
}  // namespace ablate::test
