#include <cmath>
#include <format>
#include <map>
#include <set>

#include "ablate/costs.h"
#include "ablate/variants.h"
#include "client/sweep/plan_costs.h"
#include "common/base/json.h"
#include "common/study/procedures/procedure.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Arms : public SweepFixture {
 protected:
  Arms() {
    Write("own.py", "class Mixer: pass\n");
    Write("other.py", "class Mixer: pass  # other\n");
  }

  // "ARM", and its grid point if it has one.
  Strings Names(const std::string& lines, const Strings& overrides = {}) {
    Strings names;
    for (const SweepRun& run : Runs(kSections + lines, overrides)) {
      names.push_back(run.labels.arm + (run.labels.grid == "{}" ? "" : run.labels.grid));
    }
    return names;
  }

  SweepRun Last(const std::string& lines, const Strings& overrides = {}) {
    return Runs(kSections + lines, overrides).back();
  }

  // Each is refused at a line of its own, after the three of kSections.
  void ExpectRefused(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [lines, cause] : cases) {
      EXPECT_THAT(Refusal(kSections + lines),
                  AllOf(testing::ContainsRegex("^sweep.yaml:[4-9]: "), HasSubstr(cause)))
          << lines;
    }
  }
};

TEST_F(Arms, AreTheRunsThatTheirKeysWouldGiveTheWholeSweep) {
  const auto runs = Runs(kSweep +
                         "arms:\n  nope: {model.positions: none}\n"
                         "  lr0.01: {train: {optimizer: muon, lr: 1e-2, tokens: 3200}}\n"
                         "  deep: {variant: approx, placement: even, model.layers: 6}\n");
  ASSERT_EQ(runs.size(), 5);
  EXPECT_EQ(runs[1].labels.arm, "mlp/uniform");
  EXPECT_EQ(runs[2].id, Ids(kSweep, {"model.positions=none"})[0]);
  EXPECT_EQ(runs[3].labels.arm, "lr0.01");
  EXPECT_EQ(runs[3].id,
            Ids(kSweep, {"train.optimizer=muon", "train.lr=0.01", "train.steps=100"})[0]);
  EXPECT_EQ(runs[4].id, Ids(kSweep, {"variants=approx", "placements=even", "model.layers=6"})[1]);
  for (const SweepRun& run : runs) {
    EXPECT_EQ(run.labels.point, runs[0].labels.point);
    EXPECT_EQ(run.labels.has_skip, run.labels.arm == "deep");
  }
}

TEST_F(Arms, ArePairedAtEachGridPoint) {
  const auto runs = Runs(kSections + "arms.wide.model.hidden: 32\ngrid.train.lr: [1, 2]");
  ASSERT_EQ(runs.size(), 4);
  EXPECT_EQ(runs[1].spec.model.ffn, 128);
  EXPECT_EQ(runs[1].labels.point, runs[0].labels.point);
  EXPECT_EQ(runs[3].labels.point, runs[2].labels.point);
  EXPECT_NE(runs[2].labels.point, runs[0].labels.point);
  EXPECT_EQ(runs[2].labels.unit, runs[0].labels.unit);

  const auto texts = Runs(kSweep, {"grid.data.tokenizer.train_bpe=[257, 260]"});
  EXPECT_NE(texts.front().labels.unit, texts.back().labels.unit);
  EXPECT_THAT(Names("arms.w.train.schedule: wsd\ngrid.train.decay: [2, 4]"),
              ElementsAre("baseline", R"(w{"train.decay":2})", R"(w{"train.decay":4})"));
}

TEST_F(Arms, RepeatAPatternOfAnyVariants) {
  const SweepRun run = Last(
      "arms.a: {pattern: [own, mlp, ./other.py, Standard], options.own.n: 1, model.layers: 8}\n"
      "arms.a.options.other.n: 2\nvariants: own.py");
  EXPECT_EQ(run.labels.variant, "own+mlp+other");
  EXPECT_EQ(run.labels.placement, "pattern");
  EXPECT_EQ(run.labels.layer_mixers,
            R"(["own","mlp","other","standard","own","mlp","other","standard"])");
  EXPECT_EQ(MixerOf(run.spec.model, 4).options, R"({"n":1})");
  EXPECT_EQ(MixerOf(run.spec.model, 6),
            (MixerConfig{"python", {2, 6}, R"({"n":2})", {"class Mixer: pass  # other\n", 32}}));
  EXPECT_EQ(ParseRunSpec(Serialize(run.spec)), run.spec);
  Strings checked;
  checked.reserve(trials.size());
  for (const sweep::Trial& trial : trials) checked.push_back(trial.variant);
  EXPECT_THAT(checked, ElementsAre("own", "own", "mlp", "other"));

  EXPECT_EQ(Last("arms.a.pattern: [mlp, standard]").id, Ids(kSweep, {"placements=even"})[1]);
}

TEST_F(Arms, TakeTheSweepsOptionsAndAxesUnlessTheyHaveTheirOwn) {
  const std::string text =
      "arms:\n  a: {variant: own.py}\n  b: {variant: own, options.own.n: 9}\n"
      "options.own.m: x\ngrid.options.own.n: [1, 2]";
  EXPECT_THAT(Names(text),
              ElementsAre("baseline", R"(a{"options.own.n":1})", R"(a{"options.own.n":2})", "b"));
  EXPECT_EQ(MixerOf(Last(text).spec.model, 0).options, R"({"m":"x","n":9})");
  EXPECT_EQ(sweep::TrialsOfVariant("own", folder.path() / "sweep.yaml", {}).size(), 3);
}

TEST_F(Arms, PlaceByRatioAndFromTheEnd) {
  const auto layers = [&](const std::string& placement, int depth) {
    const SweepRun run =
        Last("variants: mlp\nplacements: " + placement, {std::format("model.layers={}", depth)});
    std::string map = run.labels.arm + " ";
    for (const std::string& mixer : run.spec.model.layer_mixers) map += mixer == "mlp" ? '.' : 'S';
    return map;
  };
  EXPECT_EQ(layers("\"3:1\"", 8), "mlp/3:1 ...S...S");
  EXPECT_THAT(notes, testing::Not(HasSubstr("partway")));
  EXPECT_EQ(layers("[1:2]", 7), "mlp/1:2 .SS.SS.");
  EXPECT_THAT(notes, HasSubstr("placement 1:2 stops partway through its 3 layers"));
  EXPECT_EQ(layers("{standard: [-1, 1, -3]}", 6), "mlp/standard[1,-3,-1] S..S.S");
  ExpectRefused(
      {{"variants: mlp\nplacements: {standard: -5}", "names layer -5, but model.layers is 4"},
       {"variants: mlp\nplacements: '3:0'", "each side of a placement such as 3:1"},
       {"variants: mlp\nplacements: '3:1:1'", "each side"}});
}

TEST_F(Arms, CanBeOverridden) {
  const std::string text =
      "arms:\n  a: {variant: mlp, placement: even, train.lr: 1}\n  a.1: {train.lr: 2}\n";
  EXPECT_THAT(Names(text, {"arms.a={}"}), ElementsAre("baseline", "a.1"));
  EXPECT_THAT(Names(text, {"arms={b: {train.clip: 2}}"}), ElementsAre("baseline", "b"));
  EXPECT_EQ(Last(text, {"arms.a.1.train.lr=3"}).spec.recipe.lr, 3);
  EXPECT_EQ(Last(text, {"train.lr=3"}).spec.recipe.lr, 2);
  EXPECT_EQ(Runs(kSections + text, {"arms.a.pattern=approx,mlp"})[1].labels.variant, "approx+mlp");
  EXPECT_THAT(Names(text + "variants: approx\nplacements: odd", {"variants=[]"}),
              ElementsAre("baseline", "a", "a.1"));
}

TEST_F(Arms, AreJudgedAgainstWhatTheFileNames) {
  const auto against = [&](const std::string& name) {
    return Plan(kSweep + "arms.a.train.lr: 1\ngrid.train.clip: [1, 2e-1]", {"against=" + name})
        .submission.design.against;
  };
  EXPECT_EQ(against("a").arm, "a");
  EXPECT_EQ(against("mlp").arm, "mlp/uniform");
  EXPECT_EQ(against("baseline"), Reference());
  EXPECT_EQ(against("train.clip=0.2").axis, "train.clip");
  EXPECT_EQ(Refusal(kSweep + "baseline: no\nseeds.max: 4\narms.a.train.lr: 1\nagainst: a"),
            "accepted");
}

TEST_F(Arms, ThatAreAnothersDesignAtOnlySomePointsAreLeftOutThere) {
  EXPECT_THAT(Names("arms.two.model.kv_heads: 2\ngrid.model.heads: [2, 4]"),
              ElementsAre(R"(baseline{"model.heads":2})", R"(baseline{"model.heads":4})",
                          R"(two{"model.heads":4})"));
  EXPECT_THAT(notes, HasSubstr("arm two is the design of baseline, and is left out"));
}

TEST_F(Arms, MistakesAreRefused) {
  ExpectRefused({{"arms: {a: {}}", "a map of what the arm changes"},
                 {"arms: {a: mlp}", "a map of what the arm changes"},
                 {"arms: [a]", "each arm has a name"},
                 {"arms: {a: {lr: 1}}", "unknown key 'arms.a.lr'; did you mean 'train.lr'?"},
                 {"arms: {a: {train.lrr: 1}}", "did you mean 'lr'?"},
                 {"arms: {a: {variants: mlp}}", "did you mean 'variant'?"},
                 {"arms: {a: {data.text: corpus}}", "an arm takes no key of data"},
                 {"arms: {a: {seeds: 3}}", "seeds belongs at the top"},
                 {"arms: {a: {resources.ranks: 2}}", "belongs at the top"},
                 {"arms: {Baseline: {train.lr: 1}}", "give this arm another name"},
                 {"arms: {mlp/even: {train.lr: 1}}", "without / or ="},
                 {"arms: {a: {variant: mpl}}", "did you mean 'mlp'?"},
                 {"arms: {a: {variant: [mlp, approx]}}", "write pattern"},
                 {"arms: {a: {variant: mlp, pattern: [mlp]}}", "not both"},
                 {"arms: {a: {train.steps: 1, train.flops: 1e9}}", "not both"},
                 {"arms: {a: {placement: even}}", "no variant to place"},
                 {"arms: {a: {pattern: []}}", "not an empty list"},
                 {"arms: {a: {pattern: [mlp, mlp, standard]}}", "do not divide model.layers (4)"},
                 {"arms: {a: {variant: mlp, options.own.n: 1}}", "its variants are mlp"},
                 {"arms: {a: {model.heads: 3}}", "hidden (16) over heads (3)"},
                 {"arms.a.train.lr: 1\nplacements: even", "placements are for variants"},
                 {"arms.a.train.lr: 1\ngrid.train.lr: [2, 3]", "both set by arm a and on the grid"},
                 {"arms.a.model.ffn: 1\nmatch: parameters", "sets each arm's model.ffn"}});
  EXPECT_FALSE(std::filesystem::exists(cache()));
  ExpectRefused({{"arms: {a: {model.qkv_bias: true}}", "a and baseline are one design"},
                 {"arms: {a: {train.micro_batch: 1}}", "a and baseline are one design"},
                 {"variants: mlp\narms.a.pattern: mlp", "a and mlp/uniform are one design"},
                 {"arms: {a: {train.steps: 9}, b: {train.tokens: 288}}", "b and a are one design"},
                 {"arms.nope.train.lr: 1\nagainst: nop", "unknown arm 'nop'; did you mean 'nope'?"},
                 {"variants: mlp\nplacements: [odd, even]\nagainst: mlp", "several placements"}});
}

using Budgets = Arms;

TEST_F(Budgets, OfFlopsBuyTheNearestWholeSteps) {
  facts.flops = 5e5;
  const std::string text = kSections +
                           "variants: [mlp, rnd_emb_qk, own.py]\narms.thin.model.ffn: 8\n"
                           "arms.batch.train.batch: 8\n";
  const auto runs = Runs(text, {"train.flops=1e9"});
  std::set<int64_t> lengths;
  for (const SweepRun& run : runs) {
    const double step = StepFlops(run.spec, run.spec.model.has_python() ? 5e5 : 0.0);
    EXPECT_NEAR(step * static_cast<double>(run.spec.recipe.steps), 1e9, step / 2) << run.labels.arm;
    EXPECT_EQ(run.spec.recipe.warmup, run.spec.recipe.steps / 10);
    EXPECT_EQ(run.labels.point, runs[0].labels.point);
    lengths.insert(run.spec.recipe.steps);
  }
  EXPECT_EQ(lengths.size(), 6);
  // 32 tokens a step, each with 6 FLOPs for a weight of a matrix and 6 L d for a layer's attention.
  EXPECT_EQ(runs[0].spec.recipe.steps,
            std::llround(1e9 / (32 * 6 * (4 * 4096 + 257 * 16 + 4 * 8 * 16))));
  EXPECT_EQ(Ids(text, {"train.flops=1e9", "train.micro_batch=1", "resources.device=cuda"}),
            Ids(text, {"train.flops=1e9"}));

  EXPECT_THAT(Refusal(text, {"train.flops=1e3"}), HasSubstr("less than half a step of baseline"));
  EXPECT_THAT(Refusal(text, {"train.flops=1e300"}), HasSubstr("pass the limit"));
  facts.flops.reset();
  EXPECT_THAT(Refusal(text, {"train.flops=1e9"}), HasSubstr("own.py cannot be counted"));
}

TEST_F(Budgets, OfParametersSetTheNearestWidth) {
  const std::string text = kSections +
                           "match: parameters\nvariants: own.py\n"
                           "arms: {untied: {model.tie_embeddings: no}, deep: {model.layers: 6}}\n";
  const sweep::SweepPlan plan = Plan(text);
  const std::vector<SweepRun>& runs = plan.submission.runs;
  EXPECT_EQ(runs[0].id, Ids(kSweep)[0]);
  const int64_t wanted = CountParameters(runs[0].spec.model);
  for (size_t i = 1; i < runs.size(); ++i) {
    ModelConfig model = runs[i].spec.model;
    EXPECT_NE(model.ffn, 64);
    const int64_t miss = std::abs(CountParameters(model) - wanted);
    for (const int change : {-1, 1}) {
      model.ffn = runs[i].spec.model.ffn + change;
      EXPECT_LE(miss, std::abs(CountParameters(model) - wanted)) << runs[i].labels.arm;
    }
  }
  EXPECT_THAT(sweep::DescribeWhatIsEqual(plan.submission, sweep::CostsOf(plan)),
              StartsWith("held equal: parameters (within 0."));
  EXPECT_THAT(Refusal(text, {"arms.deep.model.layers=40"}),
              StartsWith("sweep.yaml:4: deep cannot be matched"));
  EXPECT_EQ(Runs(text, {"match=none"}).back().spec.model.ffn, 64);
}

class Tuned : public Arms {
 protected:
  const std::string text = kSweep + "seeds: 3\ntune: {train.lr: [2e-3, 1e-3, 4e-3]}\n";
};

TEST_F(Tuned, PlansEveryValueOnSeedsThatNoVerdictUses) {
  const sweep::SweepPlan plan = Plan(text, {"seeds=[0, 1000001]"});
  const std::vector<SweepRun>& runs = plan.submission.runs;
  EXPECT_THAT(plan.submission.design.tuning->values,
              ElementsAre(1.25e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3, 8e-3, 1.6e-2, 3.2e-2));
  ASSERT_EQ(runs.size(), 2 * 9 * (2 + 2));
  const std::vector<sweep::RunCost> costs = sweep::CostsOf(plan);
  std::map<std::string, std::set<uint64_t>> seeds;
  for (size_t i = 0; i < runs.size(); ++i) {
    const double lr = runs[i].spec.recipe.lr;
    seeds[runs[i].labels.stage].insert(runs[i].spec.seed);
    EXPECT_EQ(runs[i].labels.tuned, DumpJson({{"train.lr", lr}}));
    EXPECT_EQ(runs[i].labels.grid, "{}");
    EXPECT_EQ(runs[i].labels.point, runs[0].labels.point);
    EXPECT_EQ(!costs[i].in_reserve, runs[i].labels.stage == "tune" && lr >= 1e-3 && lr <= 4e-3);
  }
  EXPECT_THAT(seeds["tune"], ElementsAre(1'000'000, 1'000'002));
  EXPECT_THAT(seeds["verdict"], ElementsAre(0, 1'000'001));
  EXPECT_EQ(runs.back().id, Ids(kSweep, {"train.lr=0.032", "seeds=[1000001]"})[1]);
}

TEST_F(Tuned, CostsTheListedValuesAtLeastAndOneSideMoreAtMost) {
  const auto runs = [&](const Strings& overrides) {
    const sweep::SweepPlan plan = Plan(text, overrides);
    const sweep::CostRange range = sweep::CostRangeOf(plan.submission, sweep::CostsOf(plan));
    return std::pair(range.least.runs, range.most.runs);
  };
  using Bounds = std::pair<int64_t, int64_t>;
  EXPECT_EQ(runs({}), Bounds(2 * (3 * 2 + 3), 2 * (6 * 2 + 3)));
  EXPECT_EQ(runs({"tune.seeds=1", "seeds.max=5"}), Bounds(2 * (3 + 3), 2 * (6 + 5)));
  EXPECT_EQ(runs({"train.lr=1"}), Bounds(6, 6));
  EXPECT_THAT(notes, HasSubstr("replaces the tuning of train.lr"));
}

TEST_F(Tuned, LeavesOutValuesThatDoNotFitAndArmsThatTheKeyDoesNotTouch) {
  const auto values = [&](const std::string& lines, const std::string& arm) {
    std::set<std::string> tuned;
    for (const SweepRun& run : Runs(kSections + lines)) {
      if (run.labels.arm == arm) tuned.insert(run.labels.tuned);
    }
    return tuned;
  };
  const std::string decay = "arms.w.train.schedule: wsd\ntune.train.decay: [4, 8]";
  EXPECT_THAT(values(decay, "baseline"), ElementsAre("{}"));
  EXPECT_EQ(values(decay, "w").size(), 5);  // 1, 2, 4, 8 and 16, of 20 steps.
  const std::string option = "variants: [mlp, own.py]\ntune.options.own.n: [8, 16]";
  EXPECT_THAT(values(option, "mlp/uniform"), ElementsAre("{}"));
  EXPECT_THAT(values(option, "own/uniform"), testing::Contains(R"({"options.own.n":128})"));
}

TEST_F(Tuned, MistakesAreRefused) {
  const std::string mlp = "variants: mlp\n";
  ExpectRefused({{mlp + "tune.train.lr: [1, 2]\ngrid.train.lr: [3]", "both tuned and on the grid"},
                 {"tune.train.lr: [1, 2]\narms.a.train.lr: 3", "both set by arm a and tuned"},
                 {mlp + "tune.train.lr: [1, 1.0]", "two or more"},
                 {mlp + "tune.train.clip: [0, 1]", "numbers above 0"},
                 {mlp + "tune.train.optimizer: [adamw, muon]", "under grid, or in arms"},
                 {mlp + "tune: {train.lr: [1, 2], train.clip: [1, 2]}", "tune takes one key"},
                 {mlp + "tune: {lr: [1, 2]}", "did you mean 'train.lr'?"},
                 {mlp + "tune: {seeds: 3}", "tune needs a key"},
                 {mlp + "tune.data.validation_tokens: [9, 99]", "takes no key of data"},
                 {mlp + "tune.train.micro_batch: [1, 2]", "cannot be tuned"},
                 {mlp + "tune.model.layers: [1, 2]", "cannot be tuned"},
                 {mlp + "tune.model.heads: [2, 3]", "over heads (3)"},
                 {mlp + "tune.train.decay: [1, 2]", "no difference to any arm"},
                 {mlp + "tune.train.tokens: [630, 640, 900]", "gives the same run as 630"}});
}

// Whatever arms, axes and procedures come together, the coordinator's own check takes the plan.
TEST_F(Arms, AnyMixtureIsRefusedOrGivesDistinctRunsThatPair) {
  const Strings changes = {"variant: mlp",
                           "variant: own.py, placement: '1:1'",
                           "pattern: [approx, own.py]",
                           "model.layers: 2",
                           "model.qk_norm: yes",
                           "model.positions: none",
                           "model.hidden: 32",
                           "train.schedule: wsd",
                           "train.lr: 1e-3",
                           "train.flops: 1e8",
                           "model.tie_embeddings: no",
                           "train.batch: 2"};
  const Strings extras = {"variants: mlp",
                          "match: parameters",
                          "tune.train.lr: [1e-3, 1e-2]",
                          "against: a",
                          "grid.model.rope_theta: [1e4, 1e6]",
                          "grid.train.decay: [1, 2]",
                          "seeds: {min: 2, max: 3}",
                          "baseline: no"};
  facts.flops = 1e4;
  int accepted = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    std::string text = kSections;
    for (const char* arm : {"a", "b"}) {
      const std::string& one = changes[random() % changes.size()];
      text += std::format("arms.{}: {{{}, {}}}\n", arm, one,
                          changes[3 + random() % (changes.size() - 3)]);
    }
    for (const std::string& extra : extras) text += random() % 3 == 0 ? extra + "\n" : "";
    SCOPED_TRACE(text);
    Submission submission;
    try {
      submission = Plan(text).submission;
    } catch (const BadInput& error) {
      ASSERT_THAT(error.what(), HasSubstr("sweep.yaml:"));
      continue;
    }
    ++accepted;
    std::set<std::string> ids;
    std::set<std::pair<CellLabels, uint64_t>> places;
    std::set<CellLabels> cells;
    for (const SweepRun& run : submission.runs) {
      ASSERT_TRUE(ids.insert(run.id).second);
      ASSERT_TRUE(places.emplace(run.labels, run.spec.seed).second);
      if (cells.insert(run.labels).second) {
        ASSERT_EQ(ParseRunSpec(Serialize(run.spec)), run.spec);
      }
    }
    ASSERT_NO_THROW(CheckDesign(submission.design, {cells.begin(), cells.end()}));
  }
  EXPECT_GT(accepted, 25);
}

}  // namespace
}  // namespace ablate::test
