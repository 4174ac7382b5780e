#include "ablate/probes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "common/base/error.h"

namespace ablate {
namespace {

struct DrawnExample {
  std::vector<int64_t> ids;
  std::vector<int64_t> positions;
  std::vector<int64_t> targets;
};

class Probes : public testing::Test {
 protected:
  DrawnExample Draw(const char* name, int64_t answers, int64_t length, int64_t vocabulary) {
    EXPECT_EQ(Refusal(name, answers, length, vocabulary), "");
    DrawnExample example{std::vector<int64_t>(length, -1), std::vector<int64_t>(answers, -1),
                         std::vector<int64_t>(answers, -1)};
    ProbeNamed(name).draw(vocabulary, std::ref(random),
                          {example.ids, example.positions, example.targets});
    return example;
  }

  static std::string Refusal(const char* name, int64_t answers, int64_t length,
                             int64_t vocabulary) {
    try {
      Validate(Probe{name, answers}, {.context = length, .vocabulary = vocabulary});
      return "";
    } catch (const BadInput& error) {
      return error.what();
    }
  }

  // None in a third of the draws, so that the tightest sizes are tried often.
  int64_t Spare() { return std::max<int64_t>(static_cast<int64_t>(random() % 30) - 9, 0); }

  // Within four and a half standard deviations.
  static void ExpectShare(double count, double chance) {
    EXPECT_NEAR(count / kDraws, chance, 4.5 * std::sqrt(chance * (1 - chance) / kDraws));
  }

  static constexpr int kDraws = 20'000;
  std::mt19937_64 random{1};
};

TEST_F(Probes, RecallHasDifferentPairsAndThenEachKeyOnce) {
  for (int trial = 0; trial < 1000; ++trial) {
    const int64_t pairs = 1 + trial % 9;
    const int64_t length = 4 * pairs + Spare();
    const int64_t vocabulary = 2 * pairs + 2 + Spare();
    const auto [ids, positions, targets] = Draw("mqar", pairs, length, vocabulary);
    std::vector<int64_t> expected(length);
    for (int64_t i = 0; i < pairs; ++i) {
      const int64_t key = ids[2 * i];
      ASSERT_TRUE(key >= 1 && key < vocabulary / 2);
      ASSERT_TRUE(targets[i] >= vocabulary / 2 && targets[i] < vocabulary);
      ASSERT_TRUE(positions[i] >= 2 * pairs && positions[i] % 2 == 0 && positions[i] + 1 < length);
      expected[2 * i] = expected[positions[i]] = key;
      expected[2 * i + 1] = targets[i];
    }
    ASSERT_EQ(ids, expected);
    ASSERT_EQ(std::ssize(std::set(ids.begin(), ids.begin() + 2 * pairs)), 2 * pairs);
    ASSERT_EQ(std::ssize(std::set(positions.begin(), positions.end())), pairs);
  }
}

TEST_F(Probes, RecallDrawsIdsEvenlyAndSlotsByTheirWeights) {
  constexpr int kSlots = 6;
  constexpr int kVocabulary = 11;
  std::vector<double> ids(kVocabulary);
  std::vector<double> slots(size_t{kSlots} * kSlots);
  for (int i = 0; i < kDraws; ++i) {
    const DrawnExample example = Draw("mqar", 2, 4 + 2 * kSlots, kVocabulary);
    ++ids[example.ids[2]];
    ++ids[example.ids[3]];
    ++slots[(example.positions[0] - 4) / 2 * kSlots + (example.positions[1] - 4) / 2];
  }
  for (int id = 1; id < kVocabulary; ++id) ExpectShare(ids[id], id < 5 ? 1. / 4 : 1. / 6);
  EXPECT_EQ(ProbeNamed("mqar").possible_answers(kVocabulary), 6);
  const auto weight = [](int slot) { return std::pow(slot + 1, -0.99); };
  double total = 0;
  for (int slot = 0; slot < kSlots; ++slot) total += weight(slot);
  for (int first = 0; first < kSlots; ++first) {
    for (int second = 0; second < kSlots; ++second) {
      const double chance = weight(first) / total * weight(second) / (total - weight(first));
      ExpectShare(slots[first * kSlots + second], first == second ? 0 : chance);
    }
  }
}

TEST_F(Probes, CopyHasItsTokensAmongBlanksAndAsksForThemAfterTheMarker) {
  for (int trial = 0; trial < 1000; ++trial) {
    const int64_t tokens = 1 + trial % 9;
    const int64_t length = 2 * tokens + 1 + Spare();
    const int64_t blank = 1 + Spare();
    auto [ids, positions, targets] = Draw("selective_copy", tokens, length, blank + 2);
    for (int64_t i = 0; i < tokens; ++i) {
      ASSERT_TRUE(targets[i] >= 0 && targets[i] < blank);
      ASSERT_EQ(positions[i], length - tokens + i);
    }
    ASSERT_EQ(ids[length - tokens - 1], blank + 1);
    ASSERT_EQ(ids[length - tokens - 2], targets.back());  // Every blank is before some token.
    std::erase(ids, blank);
    targets.push_back(blank + 1);
    ASSERT_EQ(ids, targets);
  }
}

TEST_F(Probes, CopyDrawsIdsEvenlyAndPlacesEachBlankByItself) {
  std::vector<double> ids(5);
  std::vector<double> first_token_at(4);
  for (int i = 0; i < kDraws; ++i) {
    const DrawnExample example = Draw("selective_copy", 3, 10, 7);
    ++ids.at(example.targets[1]);
    ++first_token_at.at(std::ranges::find(example.ids, example.targets[0]) - example.ids.begin());
  }
  for (const double count : ids) ExpectShare(count, 1. / 5);
  EXPECT_EQ(ProbeNamed("selective_copy").possible_answers(7), 5);
  const std::vector<double> binomial = {8. / 27, 12. / 27, 6. / 27, 1. / 27};
  for (size_t i = 0; i < binomial.size(); ++i) ExpectShare(first_token_at[i], binomial[i]);
}

TEST_F(Probes, ThatDoNotFitAreRefusedWithTheBound) {
  EXPECT_EQ(Refusal("mqar", 9, 35, 64),
            "data.pairs is 9, but mqar fits at most 8 into a model.context of 35; lower it, or "
            "raise model.context to 36");
  EXPECT_EQ(Refusal("mqar", 8, 32, 17),
            "data.pairs is 8, but mqar fits at most 7 into a data.vocabulary of 17; lower it, or "
            "raise data.vocabulary to 18");
  EXPECT_EQ(Refusal("mqar", 1, 3, 64),
            "model.context is 3, but mqar needs at least 4 with data.pairs 1");
  EXPECT_THAT(Refusal("selective_copy", 8, 16, 3), testing::HasSubstr("at most 7"));
  EXPECT_THAT(Refusal("selective_copy", 8, 17, 2), testing::HasSubstr("at least 3"));
  EXPECT_THAT(Refusal("mqar", 0, 32, 64), testing::HasSubstr("from 1 to"));
  EXPECT_THAT(Refusal("mqar", INT64_MAX, 32, 64), testing::HasSubstr("from 1 to"));
  EXPECT_THAT(Refusal("needle", 1, 32, 64), testing::HasSubstr("no probe 'needle'"));
}

}  // namespace
}  // namespace ablate
