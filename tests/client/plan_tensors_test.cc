#include "client/commands/plan_tensors.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <string>
#include <vector>

namespace ablate {
namespace {

TEST(TensorPatterns, JoinOnlyTheNamesThatHaveTheSameLayers) {
  std::vector<std::string> names = {"lm_head.weight", "model.layers.2.mlp.gate_proj.weight",
                                    "model.layers.2.input_layernorm.weight", "model.norm.weight"};
  for (const int layer : {0, 1, 10, 2}) {
    for (const char* matrix : {"down", "up"})
      names.push_back(std::format("model.layers.{}.mlp.{}_proj.weight", layer, matrix));
  }
  EXPECT_THAT(TensorPatterns(names),
              testing::ElementsAre("lm_head.weight model.norm.weight",
                                   "model.layers.{0..2,10}.mlp.{down_proj.weight,up_proj.weight}",
                                   "model.layers.2.input_layernorm.weight",
                                   "model.layers.2.mlp.gate_proj.weight"));
}

}  // namespace
}  // namespace ablate
