#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/target.h"

namespace ablate::fuzz {
namespace {

TEST(FuzzTargets, AcceptTheirSeedsAndSurviveDamage) {
  std::mt19937 random(0);
  for (const Target& target : AllTargets()) {
    SCOPED_TRACE(target.name);
    int refused = 0;
    for (const std::string& seed : target.seeds) {
      EXPECT_NO_THROW(target.feed(seed));
      for (int i = 0; i < 50; ++i) {
        std::string damaged = seed;
        damaged[random() % seed.size()] = static_cast<char>(random());
        if (i % 4 == 0) damaged.resize(random() % seed.size());
        refused += Accepts(target, damaged) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace ablate::fuzz
