#include <format>
#include <set>

#include "ablate/variants.h"
#include "client/sweep/estimate.h"
#include "common/core/identity/identity.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using Planning = SweepFixture;

// "VARIANT PLACEMENT SEED", and the grid point if there is one.
Strings Labels(const std::vector<SweepRun>& runs) {
  Strings labels;
  for (const SweepRun& run : runs) {
    labels.push_back(std::format("{} {} {}{}", run.labels.variant, run.labels.placement,
                                 run.spec.seed,
                                 run.labels.grid == "{}" ? "" : " " + run.labels.grid));
  }
  return labels;
}

std::vector<int> StandardLayers(const SweepRun& run) {
  std::vector<int> layers;
  for (int i = 0; i < run.spec.model.layers(); ++i) {
    if (run.spec.model.layer_mixers[i] == kStandardVariant) layers.push_back(i + 1);
  }
  return layers;
}

TEST_F(Planning, RunsEachSeedInTurnWithItsBaselineFirst) {
  const sweep::SweepPlan plan =
      Plan("name: no\nvariants: [mlp, approx]\nplacements: [uniform, even]\nseeds: [5, 0]\n" +
           kSections);
  EXPECT_EQ(plan.submission.name, "no");
  EXPECT_THAT(Labels(plan.submission.runs),
              ElementsAre("standard uniform 0", "mlp uniform 0", "mlp even 0", "approx uniform 0",
                          "approx even 0", "standard uniform 5", "mlp uniform 5", "mlp even 5",
                          "approx uniform 5", "approx even 5"));
  ASSERT_THAT(plan.datasets, SizeIs(1));
  for (const SweepRun& run : plan.submission.runs) {
    EXPECT_EQ(run.id, RunId(ParseRunSpec(Serialize(run.spec))));
    EXPECT_EQ(run.spec.dataset, plan.datasets[0].digest);
  }
}

TEST_F(Planning, PriorityAndRanksReachTheSubmissionAndLeaveTheIdsAlone) {
  EXPECT_EQ(Plan(kSweep).submission.priority, 0);
  EXPECT_EQ(Plan(kSweep, {"priority=7"}).submission.priority, 7);
  const std::string text = "priority: -5\nresources: {ranks: 3}\n" + kSweep;
  const Submission submission = Plan(text).submission;
  EXPECT_EQ(submission.priority, -5);
  EXPECT_EQ(submission.runs.at(0).execution.ranks, 3);
  EXPECT_EQ(Ids(text), Ids(kSweep));
}

TEST_F(Planning, PlacementsAtTwentyFourLayersAreThePapers) {
  const std::vector<std::pair<std::string, std::vector<int>>> table = {
      {"uniform", {}},
      {"even", {2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24}},
      {"odd", {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23}},
      {"top", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}},
      {"middle", {1, 2, 3, 4, 5, 6, 19, 20, 21, 22, 23, 24}},
      {"bottom", {13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24}},
      {"quarter", {4, 8, 12, 16, 20, 24}},
      {"first", {1}},
      {"last", {24}},
      {"bilateral", {1, 24}},
      {"{standard: [7, 3, 7]}", {3, 7}},
      {"{standard: 9}", {9}},
      {"{standard: []}", {}}};
  for (const auto& [placement, layers] : table) {
    EXPECT_EQ(StandardLayers(Runs(kSweep, {"model.layers=24", "placements=" + placement}).at(1)),
              layers)
        << placement;
  }
}

TEST_F(Planning, PlacementsRoundTheirDivisionsDown) {
  const auto runs = Runs(kSweep, {"model.layers=7", "placements=top, middle, bottom, quarter"});
  EXPECT_THAT(StandardLayers(runs.at(1)), ElementsAre(1, 2, 3));
  EXPECT_THAT(StandardLayers(runs.at(2)), ElementsAre(1, 7));
  EXPECT_THAT(StandardLayers(runs.at(3)), ElementsAre(5, 6, 7));
  EXPECT_THAT(StandardLayers(runs.at(4)), ElementsAre(4));
}

TEST_F(Planning, PlacementsWithTheSameLayersAreOneRun) {
  EXPECT_THAT(
      Labels(Runs(kSweep, {"placements=[25%, last, Hybrid, 50%, {standard: [3, 1]}, odd]"})),
      ElementsAre("standard uniform 0", "mlp quarter 0", "mlp even 0", "mlp standard[1,3] 0"));
  EXPECT_THAT(notes, HasSubstr("placement last gives the same layers as quarter"));
  EXPECT_THAT(notes, HasSubstr("placement even is listed twice"));
}

TEST_F(Planning, AllStandardLayersAreTheBaseline) {
  EXPECT_THAT(Labels(Runs(kSweep, {"baseline=no"})), ElementsAre("mlp uniform 0"));
  EXPECT_THAT(Labels(Runs(kSweep, {"baseline=no", "variants=mlp,Standard", "placements=odd,top"})),
              ElementsAre("standard uniform 0", "mlp odd 0", "mlp top 0"));
  EXPECT_THAT(Labels(Runs(kSweep, {"baseline=no", "model.layers=2", "placements=bilateral"})),
              ElementsAre("standard uniform 0"));
  EXPECT_THAT(notes, HasSubstr("bilateral leaves every layer standard"));
}

TEST_F(Planning, EveryNameInTheManifestFindsItsVariant) {
  for (const Variant& variant : Variants()) {
    Strings names = variant.aliases;
    names.push_back(variant.name);
    for (const std::string& name : names) {
      EXPECT_EQ(Runs(kSweep, {"variants=" + name}).back().labels.variant, variant.name);
    }
  }
}

TEST_F(Planning, GridMultipliesRunsAndLabelsThemByValue) {
  const auto runs = Runs(
      "grid:\n  train.lr: [1e-3, 0.001, 3E-3]\n  model: {qk_norm: yes}\nseeds: 2\nbaseline: off\n" +
      kSweep);
  EXPECT_THAT(Labels(runs),
              ElementsAre(R"(mlp uniform 0 {"model.qk_norm":true,"train.lr":0.001})",
                          R"(mlp uniform 0 {"model.qk_norm":true,"train.lr":0.003})",
                          R"(mlp uniform 1 {"model.qk_norm":true,"train.lr":0.001})",
                          R"(mlp uniform 1 {"model.qk_norm":true,"train.lr":0.003})"));
  EXPECT_EQ(runs.at(1).spec.recipe.lr, 3e-3);
  EXPECT_THAT(notes, HasSubstr("sweep.yaml:2: train.lr 0.001 is listed twice"));
}

TEST_F(Planning, GridOverDepthResolvesPlacementsAtEachDepth) {
  EXPECT_THAT(
      Labels(Runs(kSweep, {"baseline=no", "placements=quarter,last", "grid.model.layers=[4, 8]"})),
      ElementsAre(R"(mlp quarter 0 {"model.layers":4})", R"(mlp quarter 0 {"model.layers":8})",
                  R"(mlp last 0 {"model.layers":8})"));
}

TEST_F(Planning, GridOverDataPreparesEachDataset) {
  const sweep::SweepPlan plan = Plan(kSweep, {"grid.data.tokenizer.train_bpe=[260, 270]"});
  EXPECT_THAT(plan.datasets, SizeIs(2));
  EXPECT_EQ(plan.submission.runs.at(1).spec.model.vocabulary, 260);
  EXPECT_EQ(plan.submission.runs.at(2).spec.model.vocabulary, 270);
  EXPECT_EQ(Runs(kSweep, {"grid.data.tokenizer={train_bpe: 270}"}).at(0).id,
            plan.submission.runs.at(2).id);
}

TEST_F(Planning, GridPointsWithOneResultAreOneRun) {
  EXPECT_THAT(Runs(kSweep, {"grid.train.tokens=[630, 640, 641]"}), SizeIs(4));
  EXPECT_THAT(notes, HasSubstr(R"({"train.tokens":640} gives the same runs as)"));

  const auto runs = Runs(kSweep, {"grid.train.micro_batch=[2, 4]"});
  EXPECT_THAT(Labels(runs), ElementsAre("standard uniform 0", "mlp uniform 0"));
  EXPECT_EQ(runs[0].execution.micro_batch, 2);
  EXPECT_THAT(notes, HasSubstr("train.micro_batch does not change a run's result"));
}

TEST_F(Planning, PresetsBringTheirRecipeAndYieldToExplicitKeys) {
  const std::string sweep =
      "variants: mlp\ndata: {text: corpus, tokenizer: {train_bpe: 257}, validation_tokens: 8k}\n";
  const RunSpec main = Runs(sweep, {"model.preset=500M"}).at(0).spec;
  EXPECT_EQ(
      main.recipe,
      (Recipe{.steps = 28'611, .batch = 256, .lr = 4e-4, .warmup = 2000, .precision = "bf16"}));
  EXPECT_EQ(main.model, (ModelConfig{.hidden = 896,
                                     .ffn = 4864,
                                     .heads = 14,
                                     .context = 2048,
                                     .vocabulary = 257,
                                     .layer_mixers = Strings(24, "standard")}));
  EXPECT_THAT(notes, HasSubstr("may learn them by heart"));

  const auto sizes = Runs(sweep, {"baseline=no", "grid.model.preset=[70m, 160m, 1.7B]"});
  EXPECT_EQ(sizes.at(0).spec.model, (ModelConfig{.hidden = 512,
                                                 .ffn = 2048,
                                                 .heads = 8,
                                                 .context = 2048,
                                                 .vocabulary = 257,
                                                 .layer_mixers = Strings(6, "mlp")}));
  EXPECT_EQ(sizes.at(1).spec.model, (ModelConfig{.hidden = 768,
                                                 .ffn = 3072,
                                                 .heads = 12,
                                                 .context = 2048,
                                                 .vocabulary = 257,
                                                 .layer_mixers = Strings(12, "mlp")}));
  EXPECT_EQ(sizes.at(2).spec.model, (ModelConfig{.hidden = 2048,
                                                 .ffn = 6144,
                                                 .heads = 16,
                                                 .context = 2048,
                                                 .vocabulary = 257,
                                                 .qk_norm = true,
                                                 .layer_mixers = Strings(28, "mlp")}));
  EXPECT_EQ(sizes.at(2).spec.recipe.lr, 3e-4);
  EXPECT_EQ(sizes.at(2).spec.recipe.steps, 85'831);

  const RunSpec own =
      Runs(sweep + "train: {steps: 9, precision: fp32}\nmodel: {kv_heads: 2, preset: 500m}")
          .at(0)
          .spec;
  EXPECT_EQ(own.recipe, (Recipe{.steps = 9, .batch = 256, .warmup = 2000}));
  EXPECT_EQ(own.model.kv_heads, 2);
  EXPECT_THAT(notes, HasSubstr("train.warmup (2,000) is longer than the run"));
}

TEST_F(Planning, OptionsReplaceWhatTheFileSays) {
  const std::string sweep = kSweep + "grid: {train.lr: [1e-3, 2e-3]}\n";
  const sweep::SweepPlan plan =
      Plan(sweep, {"train.lr=1", "train.lr = 5e-3", "train.tokens=3.2k", "name=a: #b=c",
                   "resources={threads: 3, device: GPU}"});
  EXPECT_EQ(plan.submission.name, "a: #b=c");
  EXPECT_THAT(Labels(plan.submission.runs), ElementsAre("standard uniform 0", "mlp uniform 0"));
  EXPECT_THAT(notes, HasSubstr("replaces the grid's axis train.lr"));
  EXPECT_EQ(plan.submission.runs[0].spec.recipe,
            (Recipe{.steps = 100, .batch = 4, .lr = 5e-3, .warmup = 10}));
  EXPECT_EQ(plan.submission.runs[0].execution, (Execution{.threads = 3, .device = "cuda"}));
  EXPECT_EQ(Ids(sweep, {"grid={}"}), Ids(kSweep));
}

TEST_F(Planning, NoBreakSpacesSeparateButStayInText) {
  const sweep::SweepPlan plan =
      Plan("seeds:\n\u00a0\u00a0-\u00a03\nname:\u00a0'a:\u00a0b'\n" + kSweep);
  EXPECT_EQ(plan.submission.name, "a:\u00a0b");
  EXPECT_EQ(plan.submission.runs.at(0).spec.seed, 3);
}

TEST_F(Planning, ValidationTextShorterThanTheContextGetsANote) {
  EXPECT_THAT(Runs(kSweep, {"data.validation_tokens=4"}), SizeIs(2));
  EXPECT_THAT(notes, HasSubstr("the 4 validation tokens do not fill model.context (8)"));
}

// If this fails, every stored run would be trained again.
TEST_F(Planning, IdentityIsPinned) {
  RunSpec spec = Runs(kSweep, {"placements=even", "seeds=[7]"}).at(1).spec;
  spec.dataset = "d";
  EXPECT_EQ(Serialize(spec),
            R"({"dataset":"d","fixed_tokens":[],"format":1,"model":{"context":8,"ffn":64,)"
            R"("heads":2,"hidden":16,"kv_heads":2,)"
            R"("layer_mixers":["mlp","standard","mlp","standard"],"qk_norm":false,)"
            R"("rope_theta":1000000.0,"tie_embeddings":true,"vocabulary":257},)"
            R"("numerics_version":1,"recipe":{"batch":4,"beta1":0.9,"beta2":0.9999,"clip":1.0,)"
            R"("lr":0.0004,"precision":"float32","steps":20,"warmup":2,"weight_decay":0.1},)"
            R"("seed":7,"variant_versions":{"mlp":1,"standard":1}})");
  EXPECT_EQ(RunId(spec), "99d1097e05afe3c8");
}

TEST_F(Planning, IdentityIgnoresWhatCannotChangeTheResult) {
  const Strings ids = Ids(kSweep);
  std::filesystem::copy(folder.path() / "corpus", folder.path() / "copy");
  Write("fixed.txt", Words(99, 100));
  for (const char* option :
       {"name=other", "train.tokens=640", "train.micro_batch=1", "train.checkpoint_every=5",
        "resources.threads=2", "resources.device=cpu", "model.kv_heads=2", "train.warmup=2",
        "data.text=copy", "data.text=[corpus/*.txt, ./corpus/3.txt]", "data.fixed_text=fixed.txt",
        "grid.train.batch=[4]", "placements={standard: []}"}) {
    EXPECT_EQ(Ids(kSweep, {option}), ids) << option;
  }
  EXPECT_EQ(Ids(kSweep, {"train.clip=-0.0"}), Ids(kSweep, {"train.clip=0"}));
  EXPECT_THAT(Runs(kSweep).at(1).spec.variant_versions, ElementsAre(testing::Key("mlp")));
}

TEST_F(Planning, IdentityFollowsAllThatCanChangeTheResult) {
  std::set<std::string> ids = {Ids(kSweep).at(1)};
  for (const char* option : {"variants=approx",
                             "placements=odd",
                             "seeds=[1]",
                             "model.hidden=32",
                             "model.ffn=9",
                             "model.layers=5",
                             "model.heads=4",
                             "model.kv_heads=1",
                             "model.context=9",
                             "model.qk_norm=on",
                             "model.tie_embeddings=no",
                             "model.rope_theta=1e4",
                             "data.text=corpus/1*.txt",
                             "data.tokenizer.train_bpe=258",
                             "data.validation_tokens=999",
                             "train.steps=21",
                             "train.batch=5",
                             "train.lr=1",
                             "train.warmup=0",
                             "train.betas=[0.8, 0.9999]",
                             "train.betas=[0.9, 0.95]",
                             "train.weight_decay=0",
                             "train.clip=0",
                             "train.precision=bf16"}) {
    EXPECT_TRUE(ids.insert(Ids(kSweep, {option}).at(1)).second) << option;
  }
  Write("corpus/0.txt", Words(100, 2000));
  EXPECT_FALSE(ids.contains(Ids(kSweep).at(1)));
}

TEST_F(Planning, FixedTextBelongsOnlyToTheRunsThatReadIt) {
  const std::string sweep = "variants: [FixedSeqQK, RndEmbQK]\n" + kSections;
  const sweep::SweepPlan unnamed = Plan(sweep);
  EXPECT_THAT(unnamed.submission.runs.at(1).spec.fixed_tokens, IsEmpty());

  Write("a.txt", Words(50, 100));
  Write("b.txt", Words(51, 100));
  const auto runs = Runs(sweep, {"grid.data.fixed_text=[a.txt, b.txt]"});
  EXPECT_THAT(
      Labels(runs),
      ElementsAre("standard uniform 0", R"(fixed_seq_qk uniform 0 {"data.fixed_text":"a.txt"})",
                  "rnd_emb_qk uniform 0", R"(fixed_seq_qk uniform 0 {"data.fixed_text":"b.txt"})"));
  EXPECT_EQ(runs.at(1).spec.fixed_tokens,
            LeadingTokens(unnamed.datasets[0], folder.path() / "a.txt", 8));
  EXPECT_EQ(runs.at(2).id, unnamed.submission.runs.at(2).id);
}

TEST_F(Planning, NamingTheDefaultFixedTextKeepsTheIdentity) {
  Write("same.txt", Words(99, 5000));
  const std::string sweep = "variants: fixed_seq_qk\n" + kSections;
  EXPECT_EQ(Ids(sweep, {"data.text=same.txt", "data.fixed_text=same.txt"}),
            Ids(sweep, {"data.text=same.txt"}));
}

TEST_F(Planning, EstimatesFollowTheUsualCounts) {
  const auto runs = Runs(kSweep, {"placements=even"});
  const sweep::RunEstimate baseline = sweep::Estimate(runs.at(0).spec, runs.at(0).execution);
  constexpr int64_t kMatrices = 4 * (4 * 16 * 16 + 3 * 16 * 64) + 257 * 16;
  EXPECT_EQ(baseline.parameters, kMatrices + int64_t{4} * 5 * 16 + 16);
  EXPECT_EQ(baseline.tokens, 640);
  EXPECT_EQ(baseline.flops, 640.0 * (6.0 * kMatrices + 6 * 4 * 8 * 16));
  EXPECT_EQ(baseline.cache_bytes, 4 * (4 * 8 * 16));
  EXPECT_EQ(baseline.disk_bytes, 28 * baseline.parameters);
  EXPECT_EQ(baseline.activation_bytes, 4 * 32 * (4 * (2 * 16 + 2 * 64 + 4 * 16 + 2) + 16));
  EXPECT_GT(baseline.memory_bytes,
            baseline.activation_bytes + 16 * static_cast<double>(baseline.parameters));

  // A width of 22 gives 1,056 parameters where standard attention has 1,072.
  const sweep::RunEstimate hybrid = sweep::Estimate(runs.at(1).spec, runs.at(1).execution);
  EXPECT_EQ(Plan(kSweep, {"placements=even"}).facts.at(1).baseline_parameters, baseline.parameters);
  EXPECT_EQ(hybrid.parameters, baseline.parameters - 32);
  EXPECT_EQ(hybrid.cache_bytes, baseline.cache_bytes / 2);
  EXPECT_THAT(notes, HasSubstr("each mlp layer has a remainder of -16 parameters"));
}

TEST_F(Planning, EstimatesCountTheFixedStreamUpToTheLastVariantLayer) {
  const auto runs = Runs(
      kSweep, {"variants=rnd_emb_qk", "placements=[{standard: [2, 3, 4]}, {standard: [1, 3, 4]}]"});
  const double standard_layer = CostOf(VariantNamed("standard"), runs[0].spec.model, 1).flops;
  EXPECT_EQ(sweep::Estimate(runs.at(2).spec, {}).flops - sweep::Estimate(runs.at(1).spec, {}).flops,
            20 * 3 * (standard_layer + 6 * 8 * 16 * 64));
}

}  // namespace
}  // namespace ablate::test
