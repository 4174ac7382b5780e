#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <fstream>
#include <limits>

#include "ablate/events.h"
#include "ablate/run_spec.h"
#include "ablate/token_shard.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "tests/support/temporary_directory.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

fs::path WriteShard(const fs::path& dir, int64_t vocabulary, const std::vector<int32_t>& ids) {
  TokenShardWriter writer(dir / "shard", vocabulary);
  writer.Append(ids);
  writer.Commit();
  return dir / "shard";
}

template <typename Number>
void Overwrite(const fs::path& path, int64_t offset, Number value) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(offset).write(reinterpret_cast<const char*>(&value), sizeof value);
}

std::vector<int64_t> ReadIds(const fs::path& path, int64_t offset, size_t count) {
  std::vector<int64_t> ids(count);
  TokenShard(path).Read(offset, ids);
  return ids;
}

TEST(TokenShard, UsesTwoBytesForAsLongAsTheyAreEnough) {
  const test::TemporaryDirectory dir;
  fs::path shard = WriteShard(dir.path(), 65536, {0, 65535});
  EXPECT_EQ(fs::file_size(shard), 32 + 2 * 2);
  EXPECT_THAT(ReadIds(shard, 0, 2), ElementsAre(0, 65535));
  shard = WriteShard(dir.path(), 65537, {65536, 1});
  EXPECT_THAT(ReadIds(shard, 0, 2), ElementsAre(65536, 1));
}

TEST(TokenShard, ReadsPastFourBillionIds) {
  const test::TemporaryDirectory dir;
  const fs::path shard = WriteShard(dir.path(), 100, {7});
  constexpr int64_t kSize = (int64_t{1} << 32) + 10;
  fs::resize_file(shard, 32 + 2 * kSize);
  Overwrite(shard, 24, kSize);
  Overwrite<uint16_t>(shard, 32 + 2 * (kSize - 1), 42);
  EXPECT_EQ(TokenShard(shard).size(), kSize);
  EXPECT_THAT(ReadIds(shard, kSize - 2, 2), ElementsAre(0, 42));
  EXPECT_THROW(ReadIds(shard, kSize - 1, 2), Error);
}

TEST(TokenShard, RefusesAnIdOutsideTheVocabulary) {
  const test::TemporaryDirectory dir;
  EXPECT_THROW(WriteShard(dir.path(), 100, {100}), BadInput);
  EXPECT_TRUE(fs::is_empty(dir.path()));
  const fs::path shard = WriteShard(dir.path(), 100, {1, 2, 3});
  Overwrite<uint16_t>(shard, 34, 100);
  EXPECT_THAT([&] { ReadIds(shard, 0, 3); },
              ThrowsMessage<BadInput>(HasSubstr("id 100 at position 1")));
}

TEST(TokenShard, NoticesAChangeButOutlastsItsRemoval) {
  const test::TemporaryDirectory dir;
  const fs::path path = WriteShard(dir.path(), 100, {1, 2, 3});
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  const TokenShard before(path);
  Overwrite<uint16_t>(path, 34, 7);
  std::vector<int64_t> ids(3);
  EXPECT_THAT([&] { before.Read(0, ids); }, ThrowsMessage<Error>(HasSubstr("has changed")));
  const TokenShard after(path);
  fs::remove(path);
  after.Read(0, ids);
  EXPECT_THAT(ids, ElementsAre(1, 7, 3));
}

TEST(TokenShard, RefusesEveryTruncationAndANewerFormat) {
  const test::TemporaryDirectory dir;
  const std::string bytes = ReadFile(WriteShard(dir.path(), 100, {1, 2, 3}));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(TokenShard(dir.Write("cut", bytes.substr(0, size))), BadInput) << size;
  }
  Overwrite<uint32_t>(dir.path() / "shard", 8, 2);
  EXPECT_THAT([&] { TokenShard(dir.path() / "shard"); },
              ThrowsMessage<BadInput>(HasSubstr("newer")));
}

TEST(AtomicFile, LeavesTheOldContentUnlessCommitted) {
  const test::TemporaryDirectory dir;
  const fs::path path = dir.Write("file", "old");
  AtomicFile(path).Append("new");
  EXPECT_EQ(ReadFile(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
}

TEST(Events, SurviveTheirText) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<Event> events = {
      Rendezvous{1234},
      Started{3, "tuned", "cpu", 2, 8, "0.1.0", "2.9.1"},
      Evaluated{"digest", {{{"a.acc", 0.5}}, {{1, "mlp", "sink", kInfinity}}}},
      Checkpointed{int64_t{1} << 33},
      Progress{5, {{"a", 0.1}, {"b", kInfinity}, {"c", -kInfinity}}},
      Finished{Outcome::kOutOfMemory, 7, {{"a", 1e-300}}, "model-1", "two\nlines"}};
  for (const Event& event : events) {
    EXPECT_EQ(Serialize(event).find('\n'), std::string::npos);
    EXPECT_TRUE(ParseEvent(Serialize(event)) == event) << Serialize(event);
  }
  const Event parsed = ParseEvent(Serialize(Progress{1, {{"a", std::nan("")}}}));
  EXPECT_TRUE(std::isnan(std::get<Progress>(parsed).metrics.at("a")));
  EXPECT_THAT(Serialize(Finished{.message = "\xff"}), HasSubstr("\uFFFD"));
  EXPECT_THROW(ParseEvent("[Gloo] connected"), Error);
}

TEST(RunSpec, SurvivesItsTextAndIsValidated) {
  RunSpec spec{.model = {.hidden = 8,
                         .ffn = 16,
                         .heads = 2,
                         .kv_heads = 1,
                         .context = 4,
                         .vocabulary = 10,
                         .qk_norm = true,
                         .tie_embeddings = false,
                         .rope_theta = 1e4,
                         .layer_mixers = {"mlp", "standard"}},
               .recipe = {.steps = int64_t{1} << 33, .batch = 2, .lr = 1e-3},
               .seed = std::numeric_limits<uint64_t>::max(),
               .fixed_tokens = {0, 1, 2, 9}};
  EXPECT_EQ(ParseRunSpec(Serialize(spec)), spec);
  Json newer = ParseJson(Serialize(spec), "");
  newer["format"] = 2;
  EXPECT_THAT([&] { ParseRunSpec(DumpJson(newer)); }, ThrowsMessage<BadInput>(HasSubstr("newer")));
  spec.fixed_tokens.back() = 10;
  EXPECT_THROW(ParseRunSpec(Serialize(spec)), BadInput);
  EXPECT_THROW(ParseRunSpec("[]"), BadInput);
}

TEST(Json, ErrorsNameTheLine) {
  EXPECT_THAT([] { ParseJson("{\n\"a\": 1,\n}", "f"); },
              ThrowsMessage<BadInput>(HasSubstr("f:3: ")));
  EXPECT_THAT([] { ParseJson(std::string(100000, '['), "f"); },
              ThrowsMessage<BadInput>(HasSubstr("nested")));
  EXPECT_EQ(ParseJson("\xEF\xBB\xBF\"\\\"" + std::string(99, '[') + "\"", "f"),
            "\"" + std::string(99, '['));
}

}  // namespace
}  // namespace ablate
