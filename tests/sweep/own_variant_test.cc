#include <format>
#include <set>

#include "client/sweep/options.h"
#include "common/base/json.h"
#include "common/base/yaml/yaml.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class OwnVariants : public SweepFixture {
 protected:
  OwnVariants() { Write("own.py", code); }

  Strings Labels(const std::string& text, const Strings& overrides = {}) {
    Strings labels;
    for (const SweepRun& run : Runs(text, overrides))
      labels.push_back(run.labels.variant + run.labels.grid);
    return labels;
  }

  std::string OptionsOfOwn(const std::string& lines, const Strings& overrides = {}) {
    return MixerOf(Runs(own + lines, overrides).back().spec.model, 0).options;
  }

  static Node Yaml(const std::string& text) {
    return ParseYamlValue(text, {std::make_shared<const std::string>("test")});
  }

  const std::string code = "class Mixer:\n    pass  # \u00e9\n";
  const std::string own = kSections + "variants: [mlp, ./own.py]\n";
};

TEST_F(OwnVariants, CarryTheirCodeAndTheCheckedCount) {
  const std::vector<SweepRun> runs = Runs(own + "placements: even");
  ASSERT_EQ(runs.size(), 3);
  EXPECT_EQ(MixerOf(runs[1].spec.model, 0).python, PythonMixer());
  EXPECT_EQ(runs[2].labels.variant, "own");
  EXPECT_THAT(runs[2].spec.model.layer_mixers,
              ElementsAre("python", "standard", "python", "standard"));
  EXPECT_EQ(MixerOf(runs[2].spec.model, 0).python, (PythonMixer{code, int64_t{2} * 16}));
  EXPECT_EQ(ParseRunSpec(Serialize(runs[2].spec)), runs[2].spec);
  EXPECT_THAT(notes, HasSubstr("own has 32 parameters in 2 of 4 layers"));
}

TEST_F(OwnVariants, AreKnownByTheirTextAlone) {
  const Strings ids = Ids(own);
  Write("my mixer.v2.py",
        "\xEF\xBB\xBF"
        "class Mixer:\r\n    pass  # \u00e9\r");
  EXPECT_EQ(Ids(own, {"variants=mlp,my mixer.v2.py"}), ids);
  EXPECT_THAT(Labels(own, {"variants=own.py,my mixer.v2.py,./own.py"}),
              ElementsAre("standard{}", "own{}"));
  EXPECT_THAT(notes, HasSubstr("my mixer.v2 has the code and options of own"));
  EXPECT_THAT(Labels(own, {"variants=own.py,my mixer.v2.py", "options.my mixer.v2.n=1"}),
              ElementsAre("standard{}", "own{}", "my mixer.v2{}"));

  Write("own.py", code + "# edited\n");
  EXPECT_THAT(Ids(own), ElementsAre(ids[0], ids[1], testing::Ne(ids[2])));
}

TEST_F(OwnVariants, AreKnownByTheirModulesAndTheirVersionToo) {
  const std::vector<SweepRun> before = Runs(own);
  EXPECT_EQ(before[2].spec.variant_versions.at("python"), 1);
  EXPECT_THAT(Serialize(before[2].spec), testing::Not(HasSubstr("modules")));
  std::set<std::string> ids = {before[2].id};
  for (const sweep::PythonFacts& found :
       {sweep::PythonFacts{.version = 2}, sweep::PythonFacts{.modules = {{"a.py", "x"}}},
        sweep::PythonFacts{.modules = {{"a.py", "y"}}}}) {
    facts = found;
    const std::vector<SweepRun> runs = Runs(own);
    EXPECT_EQ(runs[1].id, before[1].id);
    EXPECT_EQ(MixerOf(runs[2].spec.model, 0).python.modules, found.modules);
    EXPECT_TRUE(ids.insert(runs[2].id).second);
  }
  facts = {.modules = {{"a.py", std::string(1 << 20, '#')}}};
  EXPECT_THAT(Refusal(own + "seeds: 200"), HasSubstr("Python files and options add up"));
}

TEST_F(OwnVariants, HaveOneTrialForEachModelAndPrecision) {
  Plan(own + "seeds: 2\ngrid: {train.lr: [1, 2], train.precision: [float32, bf16]}");
  Strings seen;
  for (const sweep::Trial& trial : trials) {
    seen.push_back(trial.variant + " " + trial.spec.recipe.precision);
    EXPECT_NO_THROW(ParseRunSpec(Serialize(trial.spec)));
  }
  EXPECT_THAT(seen, ElementsAre("mlp float32", "own float32", "mlp bf16", "own bf16"));
}

TEST_F(OwnVariants, CanBeTriedWithOrWithoutASweep) {
  const std::vector<sweep::Trial> alone =
      sweep::TrialsOfVariant(folder.path() / "own.py", "", {"model.hidden=32", "options.own.n=1"});
  ASSERT_EQ(alone.size(), 1);
  EXPECT_EQ(alone[0].spec.model.hidden, 32);
  EXPECT_EQ(MixerOf(alone[0].spec.model, 0).options, R"({"n":1})");
  EXPECT_EQ(sweep::TrialsOfVariant("Baseline", "", {"model.preset=70m"}).at(0).spec.model.hidden,
            512);

  Plan(own + "grid.options.own.n: [1, 2]");
  const std::vector<sweep::Trial> within =
      sweep::TrialsOfVariant("own", folder.path() / "sweep.yaml", {});
  ASSERT_EQ(within.size(), 2);
  EXPECT_EQ(within[1].spec, trials.back().spec);
  EXPECT_EQ(sweep::TrialsOfVariant("approx", folder.path() / "sweep.yaml", {}).size(), 1);
}

TEST_F(OwnVariants, AnOptionsAxisMultipliesOnlyItsVariant) {
  Write("other.py", code + "# other\n");
  const std::string text = kSections +
                           "variants: [own.py, other.py, mlp]\noptions: {own: {n: 0, m: x}}\n"
                           "grid: {options.own.n: [1, 2, 1], options: {other: {k: [~, [3]]}}}";
  EXPECT_THAT(
      Labels(text),
      ElementsAre("standard{}", R"(own{"options.own.n":1})", R"(own{"options.own.n":2})",
                  R"(other{"options.other.k":null})", R"(other{"options.other.k":[3]})", "mlp{}"));
  EXPECT_EQ(MixerOf(Runs(text)[2].spec.model, 0).options, R"({"m":"x","n":2})");
  EXPECT_EQ(Ids(text).back(), Ids(kSweep).back());
  EXPECT_EQ(Ids(text, {"options.own.n=2"})[1], Ids(text)[2]);
  EXPECT_EQ(Ids(text, {"variants=mlp"}), Ids(kSweep));
  EXPECT_EQ(Runs(text, {"grid.train.lr=[1, 2]"}).size(), 12);
}

TEST_F(OwnVariants, OptionsHaveTheTypeThatTheyAreWrittenIn) {
  for (const auto& [typed, json] : std::vector<std::pair<std::string, std::string>>{
           {"1_000", "1000"},
           {"-3", "-3"},
           {"8.0", "8.0"},
           {"1e-3", "0.001"},
           {"False", "false"},
           {"null", "null"},
           {"None", "null"},
           {"relu", R"("relu")"},
           {"'8'", R"("8")"},
           {"\"no\"", R"("no")"},
           {"''", R"("")"},
           {"[1, a, {b: true}]", R"([1,"a",{"b":true}])"}}) {
    const std::string expected = std::format(R"({{"n":{}}})", json);
    EXPECT_EQ(OptionsOfOwn("options:\n  own:\n    n: " + typed), expected);
    EXPECT_EQ(OptionsOfOwn("", {"options.own.n=" + typed}), expected);
  }
  for (const char* typed :
       {"no", "On", "010", "2k", "1,000", "1.000", ".inf", "nan", "99999999999999999999"}) {
    EXPECT_THAT(Refusal(own + "options.own.n: " + typed), HasSubstr(":5: options.own.n must be"));
  }
}

TEST_F(OwnVariants, DeclaredOptionsAreTypedAndLeaveOutDefaults) {
  const Json declared = {{"window", 64}, {"scale", 0.5}, {"gated", false}};
  const auto options = [&](const std::string& name, const std::string& value) {
    sweep::VariantChoice variant{.name = "built_in"};
    const Node node = Yaml(value);
    variant.options = {sweep::ReadOption("options.built_in." + name, node, variant, declared)};
    return sweep::OptionsAt(variant, {}, declared);
  };
  EXPECT_EQ(options("window", "8.0"), R"({"window":8})");
  EXPECT_EQ(options("scale", "2"), R"({"scale":2.0})");
  EXPECT_EQ(options("window", "64"), "{}");
  EXPECT_THROW(options("gated", "3"), BadInput);
  EXPECT_THAT([&] { options("widnow", "8"); },
              testing::ThrowsMessage<BadInput>(HasSubstr("did you mean 'window'?")));
}

TEST_F(OwnVariants, WinOverABuiltInOfTheirNameWithinTheirSweep) {
  Write("gla.py", code);
  for (const char* names :
       {"variants: gla.py", "variants: [gla, gla.py]", "variants: [gla.py, gla]",
        "variants: gla\narms: {a: {variant: gla.py, train.lr: 1}}"}) {
    SCOPED_TRACE(names);
    const MixerConfig mixer =
        MixerOf(Runs(kSections + names + "\noptions.gla.n: 1").at(1).spec.model, 0);
    EXPECT_EQ(mixer.python.source, code);
    EXPECT_EQ(mixer.options, R"({"n":1})");
    EXPECT_THAT(notes, HasSubstr("gla.py, and not the built-in variant"));
    EXPECT_NE(sweep::TrialsOfVariant("gla", folder.path() / "sweep.yaml", {}).at(0).file, "");
  }
  EXPECT_THAT(Runs(kSections + "variants: gla").back().spec.model.layer_mixers,
              testing::Each("gla"));

  Write("Mamba-2.py", code);
  EXPECT_THAT(Labels(kSections + "variants: [Mamba-2.py, Mamba-2, mamba2]"),
              ElementsAre("standard{}", "Mamba-2{}", "mamba2{}"));
  const auto tried = sweep::TrialsOfVariant("Mamba-2", folder.path() / "sweep.yaml", {}, {"n=1"});
  EXPECT_EQ(MixerOf(tried.at(0).spec.model, 0).options, R"({"n":1})");
}

TEST_F(OwnVariants, ABuiltInsSizesAreBoundedAndMayFollowTheModel) {
  const std::string text = kSections + "variants: mamba2\n";
  const int64_t head = Runs(text).back().spec.model.head_dim();
  EXPECT_EQ(Ids(text + std::format("options.mamba2.state: {}", head)), Ids(text));
  EXPECT_NE(Ids(text + std::format("options.mamba2.state: {}", head + 1)), Ids(text));
  for (const char* typed : {"0", "-1", "65", "1.5", "dh"}) {
    EXPECT_THAT(Refusal(text + "options.mamba2.expand: " + typed),
                HasSubstr("options.mamba2.expand must be"));
  }
  std::set<std::string> tuned;
  for (const SweepRun& run : Runs(text + "tune.options.mamba2.expand: [8, 32]"))
    tuned.insert(MixerOf(run.spec.model, 0).options);
  EXPECT_THAT(tuned, testing::Contains(R"({"expand":32})"));
  EXPECT_THAT(tuned, testing::Not(testing::Contains(R"({"expand":128})")));
}

TEST_F(OwnVariants, MistakesAreRefused) {
  Write("standard.py", code);
  Write("corpus/own.py", code);  // Its neighbours are others.
  Write("empty.py", "\n");
  Write("latin.py", "# caf\xE9\n");
  Write("large.py", std::string(300'000, '#'));
  Write("long.py", std::string(200'000, '#'));
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"variants: absent.py", "absent.py cannot be found"},
           {"variants: own", "did you mean 'own.py'?"},
           {"variants: ./own.ipynb", "a file that ends in .py"},
           {"variants: standard.py", "which is the baseline"},
           {"variants: [standard, standard.py]", "which is the baseline"},
           {"variants: [own.py, corpus/own.py]", "would both be shown as own"},
           {"variants: empty.py", "is empty"},
           {"variants: latin.py", "not valid UTF-8"},
           {"variants: large.py", "limit of 256 KiB"},
           {"variants: long.py\nseeds: 2000", "Python files and options add up"}}) {
    EXPECT_THAT(Refusal(kSections + line), HasSubstr(cause));
  }
  std::string axes = "grid:";
  for (int i = 0; i < 70; ++i) axes += std::format("\n  options.own.n{}: [1, 2]", i);
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"options: {mlp: {n: 1}}", ":5: mlp takes no options"},
           {"grid: {options.mlp.n: [1]}", ":5: mlp takes no options"},
           {"options: {approx: {n: 1}}", "unknown variant 'approx'"},
           {"options: {./own.py: {n: 1}}", "did you mean 'own'?"},
           {"options: {n: 1}", "options go under a variant's name"},
           {"options: {own: {n: {m: 1}}}", "cannot be a map"},
           {"options: {own: {heads: 1}}", "config.heads is ablate's own"},
           {"options: {own: {a-b: 1}}", "letters, digits and underscores"},
           {"options: {own: {n:1}}", "a colon and a space"},
           {"options: {own: {n: 1}, own.n: 2}", "duplicate key"},
           {"options.own.n: " + std::string(9000, 'x'), "limit of 8 KiB"},
           {axes, "limit of 100,000 runs"}}) {
    EXPECT_THAT(Refusal(own + line), HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(cache()));
}

}  // namespace
}  // namespace ablate::test
