#include "worker/engine/runtime/arena.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>
#include <random>
#include <string_view>
#include <vector>

namespace ablate {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

// Takes and returns blocks at random, and ends with none. Each is filled with a byte of its own,
// which must still be there when it goes back.
std::vector<void*> Churn(Arena& arena, size_t largest) {
  std::mt19937_64 random(1);
  std::vector<void*> places;
  std::vector<std::pair<std::string_view, char>> held;
  for (int turn = 0; turn < 600 || !held.empty(); ++turn) {
    if (turn < 600 && random() % 16 >= held.size()) {
      const size_t bytes = 1 + random() % (largest >> (random() % 12));
      void* block = places.emplace_back(arena.Take(bytes));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
      std::memset(block, turn, bytes);
      held.emplace_back(std::string_view(static_cast<char*>(block), bytes), turn);
    } else {
      std::swap(held[random() % held.size()], held.back());
      const auto [bytes, filling] = held.back();
      EXPECT_EQ(bytes.find_first_not_of(filling), bytes.npos);
      EXPECT_TRUE(arena.Return(const_cast<char*>(bytes.data())));
      held.pop_back();
    }
  }
  return places;
}

TEST(Arena, GivesTheSameRequestsTheSamePlacesAndNoneTwice) {
  Arena arena;
  arena.Return(arena.Take(16 * kMebibyte));
  const std::vector<void*> first = Churn(arena, kMebibyte);
  EXPECT_EQ(Churn(arena, kMebibyte), first);
  EXPECT_FALSE(arena.Return(first[0]));
}

TEST(Arena, JoinsNeighbouringGapsAndSplitsThem) {
  Arena arena;
  const std::vector blocks = {arena.Take(640), arena.Take(640), arena.Take(640), arena.Take(1)};
  for (const size_t index : {0, 2, 1}) arena.Return(blocks[index]);
  EXPECT_EQ(arena.Take(1280), blocks[0]);
  EXPECT_EQ(arena.Take(640), blocks[2]);
}

TEST(Arena, GoesOnElsewhereIfItsWayIsBlocked) {
  Arena arena;
  char* end = static_cast<char*>(arena.Take(64)) + 2 * kMebibyte;
  void* obstacle = mmap(end, kMebibyte, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(obstacle, MAP_FAILED);
  Churn(arena, 3 * kMebibyte);
  munmap(obstacle, kMebibyte);
}

TEST(Arena, StaysUsableAfterARequestThatNoMachineCanMeet) {
  Arena arena;
  EXPECT_THROW(arena.Take(size_t{1} << 62), std::bad_alloc);
  Churn(arena, 1 << 12);
}

}  // namespace
}  // namespace ablate
