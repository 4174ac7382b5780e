#include <gtest/gtest.h>

#include <random>

#include "common/base/files.h"
#include "tests/fuzz/target.h"

namespace ablate::fuzz {
namespace {

namespace fs = std::filesystem;

TEST(FuzzTargets, AcceptTheirSeedsAndSurviveDamageAndFindings) {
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

    const fs::path folder = fs::path(ABLATE_FINDINGS) / target.name;
    if (!fs::exists(folder)) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      EXPECT_NO_THROW(Accepts(target, ReadFile(file))) << file.path();
    }
  }
}

}  // namespace
}  // namespace ablate::fuzz
