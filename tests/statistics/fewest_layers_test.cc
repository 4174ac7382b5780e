#include "common/study/procedures/fewest_layers.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <iostream>
#include <limits>
#include <random>
#include <set>

#include "tests/statistics/placement_problems.h"
#include "tests/statistics/searched_sweep.h"

namespace ablate {
namespace {

constexpr double kDivergedLoss = std::numeric_limits<double>::infinity();

// With a margin of 1.
FewestLayers SearchOver(int layers, const std::function<double(const PlacementTrial&)>& loss) {
  return *FindFewestLayers(layers, 1, [&](const std::vector<PlacementTrial>& round) {
    std::vector<double> losses;
    losses.reserve(round.size());
    for (const PlacementTrial& trial : round) losses.push_back(loss(trial));
    return losses;
  });
}

std::string FoundOver(int layers, const std::function<double(const LayerSet&)>& loss) {
  return MapOf(SearchOver(layers, [&](const PlacementTrial& trial) {
                 return loss(trial.standard);
               }).standard);
}

TEST(FewestLayers, KeepsWhatIsNeededAloneOrTogether) {
  EXPECT_EQ(FoundOver(1, [](const LayerSet&) { return 3; }), ".");
  EXPECT_EQ(FoundOver(1, [](const LayerSet& s) { return s[0] ? 3 : 5; }), "S");
  EXPECT_EQ(FoundOver(6, [](const LayerSet& s) { return s[1] && s[4] ? 3 : 5; }), ".S..S.");
  EXPECT_EQ(FoundOver(6, [](const LayerSet& s) { return s == LayerSet(6, true) ? 3 : 5; }),
            "SSSSSS");
  const std::string spare = FoundOver(8, [](const LayerSet& s) { return s[0] || s[7] ? 3 : 9; });
  EXPECT_TRUE(spare == "S......." || spare == ".......S") << spare;
}

TEST(FewestLayers, SaysWhatEachLayerContributes) {
  const FewestLayers found = SearchOver(4, [](const PlacementTrial& trial) {
    const LayerSet& s = trial.standard;
    return trial.seed + (s[0] ? 0 : 0.25) + (s[1] ? 0 : 7) + (s[2] ? 0 : kDivergedLoss);
  });
  EXPECT_EQ(MapOf(found.standard), ".SS.");
  EXPECT_EQ(found.contributions, (std::vector<std::optional<double>>{0.25, 7, std::nullopt, 0}));
}

TEST(FewestLayers, APlacementThatWasLuckyOnOneSeedIsNotTheAnswer) {
  const FewestLayers found = SearchOver(12, [](const PlacementTrial& trial) {
    return trial.seed == 0 || CountOfStandard(trial.standard) >= 1 ? 0 : 4;
  });
  EXPECT_EQ(CountOfStandard(found.standard), 1);
}

TEST(FewestLayers, ASeedWhoseBaselineDivergesIsPassedOver) {
  const auto diverging_up_to = [](int last) {
    return MapOf(SearchOver(12, [=](const PlacementTrial& trial) {
                   if (trial.seed <= last && CountOfStandard(trial.standard) == 12)
                     return kDivergedLoss;
                   return trial.standard[2] ? 0.0 : 5.0;
                 }).standard);
  };
  EXPECT_EQ(diverging_up_to(1), "..S.........");
  EXPECT_EQ(diverging_up_to(kSearchSeeds), "SSSSSSSSSSSS");
}

TEST(FewestLayers, AnyLossesKeepItWithinItsTrialsAndAWaitChangesNoRound) {
  std::mt19937 random(1);
  for (int problem = 0; problem < 300; ++problem) {
    const int layers = 1 + problem % 13;
    std::vector<std::vector<PlacementTrial>> rounds;
    std::vector<std::vector<double>> answers;
    std::set<PlacementTrial> tried;
    const auto found = FindFewestLayers(layers, 1, [&](const std::vector<PlacementTrial>& round) {
      rounds.push_back(round);
      std::vector<double>& losses = answers.emplace_back();
      for (const PlacementTrial& trial : round) {
        EXPECT_TRUE(tried.insert(trial).second);
        EXPECT_LT(trial.seed, kSearchSeeds);
        losses.push_back(random() % 12 == 0 ? kDivergedLoss
                                            : static_cast<double>(random() % 6) / 2);
      }
      return losses;
    });
    ASSERT_EQ(std::ssize(found->standard), layers);
    EXPECT_LE(std::ssize(tried), kTrialsForEachLayer * layers);

    const size_t known = random() % rounds.size();
    size_t asked = 0;
    EXPECT_FALSE(FindFewestLayers(layers, 1, [&](const std::vector<PlacementTrial>& round) {
      EXPECT_EQ(round, rounds.at(asked));
      return asked++ < known ? std::optional(answers[asked - 1]) : std::nullopt;
    }));
    EXPECT_EQ(asked, known + 1);
  }
}

TEST(PlacementProblems, NoPlacementDoesWithFewerLayersThanTheFewest) {
  for (size_t kind = 0; kind < kProblemKinds.size(); ++kind) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const PlacementProblem problem(static_cast<ProblemKind>(kind), seed);
      const LayerSet found = LayersOf(
          FoundOver(PlacementProblem::kLayers, [&](const LayerSet& s) { return problem.Gap(s); }));
      EXPECT_LE(problem.Gap(found), 1);
      EXPECT_GE(CountOfStandard(found), problem.Fewest());
    }
  }
}

// ABLATE_SEARCHES=1000 prints the table of docs/search.md. The search's constants were chosen on
// problems with other seeds than these.
TEST(FewestLayersSimulation, EndsWithinOneLayerOfTheFewest) {
  constexpr uint64_t kFirstProblem = 100'000;
  const char* wanted = std::getenv("ABLATE_SEARCHES");
  const int problems = wanted == nullptr ? 30 : std::stoi(wanted);
  for (const double noise : {0.0, 0.05, 0.1, 0.25, 0.5}) {
    if (wanted == nullptr && noise != 0.05) continue;
    SearchRates all;
    for (size_t kind = 0; kind < kProblemKinds.size(); ++kind) {
      const SearchRates rates =
          SimulateSearches(static_cast<ProblemKind>(kind), noise, problems, kFirstProblem);
      all.both += rates.both / kProblemKinds.size();
      if (wanted == nullptr) continue;
      std::cout << std::format(
          "noise {:<4} {:<11} near {:5.1f}% within {:5.1f}% both {:5.1f}% trials {:.0f} rounds "
          "{:.0f}\n",
          noise, kProblemKinds[kind], 100 * rates.near, 100 * rates.within, 100 * rates.both,
          rates.trials, rates.rounds);
    }
    if (noise <= 0.05) {
      EXPECT_GE(all.both, 0.9);
    }
  }
}

}  // namespace
}  // namespace ablate
