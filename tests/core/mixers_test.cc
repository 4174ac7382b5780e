#include "ablate/mixers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "ablate/costs.h"
#include "ablate/run_spec.h"
#include "ablate/variants.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

RunSpec RunWith(int64_t layers, const std::vector<MixerConfig>& mixers) {
  RunSpec run{.model = {.hidden = 64,
                        .ffn = 96,
                        .heads = 4,
                        .kv_heads = 2,
                        .context = 32,
                        .vocabulary = 300,
                        .layer_mixers = std::vector<std::string>(layers, "standard")},
              .recipe = {.steps = 1, .batch = 6}};
  for (const MixerConfig& mixer : mixers) PlaceMixer(run.model, mixer);
  return run;
}

TEST(Mixers, OneDesignHasOneTextAndNoOtherHasIt) {
  const std::vector<MixerConfig> designs = {{"standard"},
                                            {"mlp"},
                                            {"approx"},
                                            {"python", {}, "{}", {"a", 5}},
                                            {"python", {}, R"({"n":1})", {"a", 5}},
                                            {"python", {}, "{}", {"a", 5, {{"m.py", ""}}}},
                                            {"python", {}, "{}", {"b", 7}}};
  std::mt19937_64 random(0);
  std::map<std::string, std::vector<size_t>> choices_by_text;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<size_t> choices(1 + random() % 4);
    std::vector<MixerConfig> by_layer;
    for (size_t& choice : choices) {
      choice = random() % designs.size();
      by_layer.push_back(designs[choice]);
      by_layer.back().layers = {std::ssize(by_layer) - 1};
    }
    const RunSpec run = RunWith(std::ssize(choices), by_layer);
    const std::string text = Serialize(run);
    EXPECT_EQ(ParseRunSpec(text), run) << text;
    EXPECT_EQ(choices_by_text.emplace(text, choices).first->second, choices) << text;
    for (const MixerConfig& placed : by_layer) {
      const MixerConfig found = MixerOf(run.model, placed.layers[0]);
      EXPECT_EQ(found.options, placed.options);
      EXPECT_EQ(found.python.source, placed.python.source);
      EXPECT_EQ(found.python.parameters, placed.python.parameters * std::ssize(found.layers));
    }
    EXPECT_EQ(Serialize(RunWith(run.model.layers(), MixersOf(run.model))), text);
    std::ranges::shuffle(by_layer, random);
    EXPECT_EQ(Serialize(RunWith(run.model.layers(), by_layer)), text);
  }
}

TEST(Mixers, OnlySeveralNeedAList) {
  const MixerConfig first{"python", {0, 2}, R"({"n":1})", {"a", 5}};
  RunSpec run = RunWith(4, {first, {"mlp", {1}}});
  EXPECT_THAT(Serialize(run), HasSubstr(R"("standard"],"python":{"parameters":5,"source":"a"},)"));
  EXPECT_THAT(Serialize(run), HasSubstr(R"("variant_options":{"n":1},"vocabulary":300})"));

  // A list of one is another spelling.
  Json listed = Json::parse(Serialize(run));
  Json& model = listed["model"];
  model["mixers"] = {{{"variant", "python"},
                      {"layers", {0, 2}},
                      {"python", model["python"]},
                      {"variant_options", model["variant_options"]}}};
  EXPECT_THROW(ParseRunSpec(DumpJson(listed)), BadInput);
  model.erase("python");
  model.erase("variant_options");
  EXPECT_EQ(Serialize(ParseRunSpec(DumpJson(listed))), Serialize(run));
  model["layer_mixers"][3] = "python";
  EXPECT_THAT([&] { ParseRunSpec(DumpJson(listed)); },
              ThrowsMessage<BadInput>(HasSubstr("needs its source")));

  PlaceMixer(run.model, {"python", {3}, "{}", {"b", 7}});
  EXPECT_THAT(Serialize(run),
              HasSubstr(R"("mixers":[{"layers":[0,2],"python":{"parameters":5,"source":"a"},)"
                        R"("variant":"python","variant_options":{"n":1}},{"layers":[3],)"
                        R"("python":{"parameters":7,"source":"b"},"variant":"python"}],)"));
}

TEST(Mixers, ALayerHasOne) {
  for (const MixerConfig& second : std::vector<MixerConfig>{{"approx", {0}},
                                                            {"python", {1}, "{}", {"b"}},
                                                            {"mlp", {3}},
                                                            {"mlp", {-1}},
                                                            {"mlp", {2, 2}},
                                                            {"mlp", {2}, "{}", {"b"}},
                                                            {"python", {2}}}) {
    EXPECT_THROW(RunWith(3, {{"mlp", {0}}, {"python", {1}, "{}", {"a"}}, second}), BadInput);
  }
}

TEST(Mixers, AFixedStreamCostsUpToItsLastReader) {
  const ModelConfig model = RunWith(4, {{"rnd_emb_qk", {1}}, {"fixed_seq_qk", {2}}}).model;
  const auto flops = [&](const char* variant, int64_t sequences) {
    return CostOf(VariantNamed(variant), model, sequences).flops;
  };
  const double feed_forward = 6.0 * 64 * 96 * 32;
  EXPECT_EQ(ForwardFlops(model, 5), flops("standard", 7) + flops("rnd_emb_qk", 6) +
                                        flops("fixed_seq_qk", 5) + flops("standard", 5) +
                                        (7 + 6 + 5 + 5) * feed_forward);
}

TEST(Mixers, CountedPythonFlopsTakeThePlaceOfAttentions) {
  const RunSpec run = RunWith(3, {{"python", {0, 2}, "{}", {"a"}}});
  const double attention = CostOf(VariantNamed("standard"), run.model, 1).flops;
  const double standard = StepFlops(RunWith(3, {}), 0.0);
  EXPECT_EQ(StepFlops(run, 2 * attention), standard);
  // Forward and backward, for each of 6 sequences.
  EXPECT_EQ(StepFlops(run, 1000.0), standard + 3 * 6 * (1000 - 2 * attention));
}

TEST(Mixers, OnlyAPythonVariantMayHaveAnEarlierVersion) {
  RunSpec run{.variant_versions = {{"mlp", 1}, {"python", 1}},
              .numerics_version = kNumericsVersion};
  EXPECT_NO_THROW(RequireSameVersions(run));
  for (const auto& [name, version] :
       {std::pair("mlp", 0), {"mlp", 2}, {"python", 0}, {"python", 3}}) {
    run.variant_versions = {{name, version}};
    EXPECT_THROW(RequireSameVersions(run), BadInput) << name << version;
  }
}

}  // namespace
}  // namespace ablate
