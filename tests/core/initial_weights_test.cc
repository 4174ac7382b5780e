#include "common/core/initial_weights.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/core/stored_weights.h"

namespace ablate {
namespace {

template <typename Number>
StoredTensor ViewOfNumbers(NumberType type, const std::vector<Number>& numbers) {
  return {type,
          {std::ssize(numbers)},
          {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)}};
}

TEST(StoredTensors, HoldTheSameNumbersInAnyPrecision) {
  // The last is below the normal numbers of float16.
  std::vector<float> single = {1, -2.5, 0, 0x1p-20};
  const std::vector<double> wide = {1, -2.5, 0, 0x1p-20};
  const std::vector<uint16_t> half = {0x3c00, 0xc100, 0x8000, 0x0010};
  const std::vector<uint16_t> brain = {0x3f80, 0xc020, 0x0000, 0x3580};
  const StoredTensor table = ViewOfNumbers(NumberType::kFloat32, single);
  const std::vector others = {ViewOfNumbers(NumberType::kFloat64, wide),
                              ViewOfNumbers(NumberType::kFloat16, half),
                              ViewOfNumbers(NumberType::kBfloat16, brain)};
  for (const StoredTensor& other : others) EXPECT_TRUE(HoldSameNumbers(table, other));
  single.back() *= 2;
  for (const StoredTensor& other : others) EXPECT_FALSE(HoldSameNumbers(table, other));
}

TEST(KeptTensors, NeedTheKindOfNumberAndYieldToAChosenFixedText) {
  const SafetensorsLayout weights{.tensors = {{kFixedTokensTensor, {NumberType::kInt64, {2}}},
                                              {"x", {NumberType::kByte, {2}}}}};
  const ModelOutline outline = {{kFixedTokensTensor, {.shape = {2}, .is_real = false}},
                                {"x", {.shape = {2}}}};
  EXPECT_THAT(KeptTensors(weights, {}, outline),
              testing::ElementsAre(testing::Key(kFixedTokensTensor)));
  EXPECT_THAT(KeptTensors(weights, {.fixed_tokens = {3, 4}}, outline), testing::IsEmpty());
}

TEST(PretrainedSpec, HasWhatOnlyAFolderSets) {
  RunSpec spec{.model = {.hidden = 8, .heads = 1, .layer_mixers = {"standard"}},
               .recipe = {.steps = 1}};
  for (const char* field : {"head_size", "norm_epsilon", "rotary_scaling", "init_from"})
    EXPECT_THAT(Serialize(spec), testing::Not(testing::HasSubstr(field)));
  spec.model.head_size = 4;
  spec.model.norm_epsilon = 1e-5;
  spec.model.rotary_scaling = R"({"factor":2.0,"rope_type":"linear"})";
  spec.model.init_from = std::string(64, 'a');
  EXPECT_EQ(ParseRunSpec(Serialize(spec)), spec);

  for (const char* scaling :
       {R"({"factor":2.0})", R"({"rope_type":"linear"})", R"({"factor":2.0,"rope_type":"dynamic"})",
        R"({"beta_fast":2.0,"factor":2.0,"rope_type":"linear"})"}) {
    RunSpec wrong = spec;
    wrong.model.rotary_scaling = scaling;
    EXPECT_THROW(ParseRunSpec(Serialize(wrong)), BadInput) << scaling;
  }
  spec.model.init_from = "../folder";
  EXPECT_THROW(ParseRunSpec(Serialize(spec)), BadInput);
}

}  // namespace
}  // namespace ablate
