#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include "ablate/run_spec.h"
#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

AttemptSpec SmallAttempt() {
  return {.run = {.model = {.hidden = 8,
                            .ffn = 16,
                            .heads = 2,
                            .kv_heads = 1,
                            .context = 2,
                            .vocabulary = 10,
                            .layer_mixers = {"python", "standard"},
                            .mixer_configs = {{"python", {0}, "{}", {"import mine", 3}}}},
                  .recipe = {.steps = 20, .batch = 2},
                  .fixed_tokens = {1, 2},
                  .variant_versions = {{"python", 1}, {"standard", 1}}},
          .execution = {.threads = 1, .device = "cpu"}};
}

// What is refused, or "" if the attempt is taken with `value` at `pointer`.
std::string RefusalOf(const std::string& pointer, const Json& value) {
  Json json = ParseJson(Serialize(SmallAttempt()), "");
  json[Json::json_pointer(pointer)] = value;
  try {
    ParseAttemptSpec(DumpJson(json));
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

TEST(ExactSpec, AnUnknownFieldIsRefusedAtEveryLevel) {
  for (const std::string object :
       {"", "/run", "/run/model", "/run/model/python", "/run/recipe", "/execution"}) {
    for (const Json& value : {Json(0.5), Json(), Json::object(), Json(false)}) {
      EXPECT_THAT(RefusalOf(object + "/dropout", value), testing::HasSubstr("dropout, which this"));
    }
  }
}

TEST(ExactSpec, NoNumberIsRoundedOrWrapped) {
  const Json leaves = ParseJson(Serialize(SmallAttempt()), "").flatten();
  int integers = 0;
  for (const auto& leaf : leaves.items()) {
    if (!leaf.value().is_number_integer()) continue;
    ++integers;
    const auto number = leaf.value().get<double>();
    for (const Json& wrong : {Json(number + 0.7), Json(1e30), Json(true), Json("1"), Json()}) {
      EXPECT_NE(RefusalOf(leaf.key(), wrong), "") << leaf.key() << " " << wrong;
    }
  }
  EXPECT_GT(integers, 20);
  EXPECT_THAT(RefusalOf("/run/recipe/steps", 20.7), testing::HasSubstr("steps has 20.7 in place"));
  EXPECT_NE(RefusalOf("/run/seed", -1), "");
  EXPECT_NE(RefusalOf("/execution/ranks", (int64_t{1} << 32) + 1), "");
  EXPECT_NE(RefusalOf("/run/model/qk_norm", 1), "");
  EXPECT_NE(RefusalOf("/format", 0), "");
}

TEST(ExactSpec, OtherSpellingsOfAValueAreTaken) {
  EXPECT_EQ(RefusalOf("/run/recipe/steps", 20.0), "");
  EXPECT_EQ(RefusalOf("/run/recipe/clip", 1), "");
  EXPECT_EQ(RefusalOf("/execution/recompute", false), "");
  EXPECT_EQ(RefusalOf("/run/model/variant_options", Json::object()), "");
  EXPECT_EQ(RefusalOf("/run/model/python/modules", Json::object()), "");
}

TEST(ExactSpec, OnlyAPythonVariantTakesUndeclaredOptions) {
  RunSpec spec = SmallAttempt().run;
  spec.model.mixer_configs[0].options = R"({"window":4})";
  EXPECT_EQ(ParseRunSpec(Serialize(spec)), spec);
  spec.model.mixer_configs[0].python = {};
  spec.model.layer_mixers = {"mlp", "standard"};
  EXPECT_THAT([&] { ParseRunSpec(Serialize(spec)); },
              testing::ThrowsMessage<BadInput>(testing::HasSubstr("the option window")));
}

TEST(ExactSpec, ModulesAreInTheTextOnlyIfThereAreAny) {
  RunSpec spec = SmallAttempt().run;
  EXPECT_THAT(Serialize(spec),
              testing::HasSubstr(R"("python":{"parameters":3,"source":"import mine"})"));
  spec.model.mixer_configs[0].python.modules = {{"mine.py", "x = 1"}};
  EXPECT_THAT(Serialize(spec), testing::HasSubstr(R"("modules":{"mine.py":"x = 1"})"));
  EXPECT_EQ(ParseRunSpec(Serialize(spec)), spec);
}

}  // namespace
}  // namespace ablate
