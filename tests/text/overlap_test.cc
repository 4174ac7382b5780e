#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "client/data/overlap/leak_filter.h"

namespace ablate::test {
namespace {

using Ids = std::vector<int32_t>;
const Ids kEnd = {0};

Ids Counting(int32_t first, size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

Ids Joined(const std::vector<Ids>& parts) {
  Ids ids;
  for (const Ids& part : parts) ids.insert(ids.end(), part.begin(), part.end());
  return ids;
}

void InPieces(Symbols ids, size_t size, const IdsSink& sink) {
  for (size_t at = 0; at < ids.size(); at += size) {
    sink(ids.subspan(at, std::min(size, ids.size() - at)));
  }
}

Ids Filtered(const Ids& validation, const Ids& train, size_t piece = 1000) {
  HeldOutText held_out(std::ssize(validation), kEnd[0], /*whole_ends=*/true);
  InPieces(validation, piece, [&](Symbols ids) { held_out.Add(ids); });
  held_out.Finish();
  Ids kept;
  LeakFilter filter(held_out,
                    [&](Symbols ids) { kept.insert(kept.end(), ids.begin(), ids.end()); });
  InPieces(train, piece, [&](Symbols ids) { filter.Append(ids); });
  filter.Finish();
  EXPECT_EQ(filter.removed_tokens(), std::ssize(train) - std::ssize(kept));
  EXPECT_EQ(filter.removed_documents(), std::ranges::count(train, 0) - std::ranges::count(kept, 0));
  return kept;
}

std::set<Ids> Documents(const Ids& ids) {
  std::set<Ids> documents;
  for (auto begin = ids.begin(), end = begin; (end = std::find(begin, ids.end(), 0)) != ids.end();
       begin = end + 1) {
    if (begin != end) documents.emplace(begin, end);
  }
  return documents;
}

std::set<Ids> Windows(const Ids& ids) {
  std::set<Ids> windows;
  for (auto start = ids.begin(); ids.end() - start >= 48; ++start)
    windows.emplace(start, start + 48);
  return windows;
}

TEST(LeakFilter, Keeps47IdsAndCutsAllOfALongerMatchWhereverItLies) {
  const Ids validation = Counting(1, 500);
  for (const size_t base : {0, 8050}) {
    for (size_t offset = base; offset < base + 150; ++offset) {
      const Ids before = Counting(1000, offset);
      const Ids after = Counting(20'000, offset % 70);
      const Ids near_miss = Joined({before, Counting(7, 47), after});
      ASSERT_EQ(Filtered(validation, near_miss), near_miss) << offset;
      for (const size_t length : {48, 49, 130}) {
        ASSERT_EQ(Filtered(validation, Joined({before, Counting(7, length), after})),
                  Joined({before, after}))
            << offset;
      }
    }
  }
}

TEST(LeakFilter, CutsShortDocumentsAndKeepsTheirNeighboursApart) {
  const Ids tiny = {5, 6};
  const Ids brief = Counting(10, 8);
  const Ids lengthy = Counting(100, 60);
  const Ids validation = Joined({tiny, kEnd, brief, kEnd, lengthy, kEnd, {7}, kEnd});
  const Ids a = Counting(1000, 20);
  const Ids b = Counting(2000, 20);
  for (const Ids& document : {tiny, brief, lengthy}) {
    EXPECT_EQ(Filtered(validation, Joined({document, kEnd, a, kEnd, document, kEnd, b, kEnd})),
              Joined({a, kEnd, b, kEnd}));
  }
  EXPECT_EQ(Filtered(validation, Joined({a, brief, b})), Joined({a, b}));
  const Ids phrases = Joined({a, tiny, kEnd, tiny, b, Counting(10, 7), kEnd});
  EXPECT_EQ(Filtered(validation, phrases), phrases);
}

TEST(LeakFilter, MakesNoLeakOfTheTwoSidesOfACut) {
  const Ids train = Joined({Counting(1, 30), Counting(200, 48), Counting(31, 18), {999}});
  EXPECT_EQ(Filtered(Counting(1, 500), train), Joined({Counting(1, 47), {999}}));
}

TEST(LeakFilter, LeavesNoLeakInRandomMixturesHoweverTheyCome) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&](size_t count) {
      Ids ids(count);
      for (int32_t& id : ids) {
        id = random() % (5 + 9 * seed) == 0 ? 0 : static_cast<int32_t>(1 + random() % (2 + seed));
      }
      return ids;
    };
    const Ids validation = Joined({draw(400), kEnd});
    Ids train;
    while (train.size() < 9000) {
      const auto start = validation.begin() + static_cast<int>(random() % 300);
      train.insert(train.end(), start, start + static_cast<int>(random() % 100));
      if (random() % 2 == 0) train = Joined({train, draw(random() % 60)});
    }
    const Ids kept = Filtered(validation, train);
    ASSERT_EQ(kept, Filtered(validation, train, 1 + seed)) << seed;
    ASSERT_EQ(kept, Filtered(validation, kept)) << seed;
    EXPECT_GT(kept.size(), 500) << seed;

    const std::set<Ids> windows = Windows(kept);
    for (const Ids& window : Windows(validation)) ASSERT_FALSE(windows.contains(window)) << seed;
    const std::set<Ids> documents = Documents(kept);
    for (const Ids& document : Documents(validation)) {
      ASSERT_FALSE(documents.contains(document)) << seed;
      ASSERT_TRUE(document.size() < 8 || std::ranges::search(kept, document).empty()) << seed;
    }
  }
}

}  // namespace
}  // namespace ablate::test
