#include "client/data/dataset.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <fstream>
#include <numeric>
#include <set>
#include <thread>

#include "ablate/token_shard.h"
#include "client/data/cache.h"
#include "client/data/document_list.h"
#include "client/data/hold_out.h"
#include "common/base/digest/digest.h"
#include "common/core/identity/identity.h"
#include "tests/support/temporary_directory.h"
#include "tests/text/fixtures.h"

namespace ablate::test {
namespace {

namespace fs = std::filesystem;

std::vector<int64_t> ReadShard(const fs::path& path) {
  const TokenShard shard(path);
  std::vector<int64_t> ids(shard.size());
  shard.Read(0, ids);
  return ids;
}

// Validation's spans back in their places.
std::vector<int64_t> WholeStream(const Dataset& dataset) {
  const std::array shards = {ReadShard(dataset.dir / kTrainShard),
                             ReadShard(dataset.dir / kValidationShard)};
  std::array next = {shards[0].begin(), shards[1].begin()};
  std::vector<int64_t> ids(shards[0].size() + shards[1].size());
  HoldOut hold_out(std::ssize(ids), dataset.validation_tokens);
  for (int64_t& id : ids) id = *next[hold_out.Next(1).validation ? 1 : 0]++;
  return ids;
}

class Datasets : public testing::Test {
 protected:
  DatasetRequest Request(const std::vector<std::string>& documents) {
    DatasetRequest request{.tokenizer = tokenizer_};
    for (const std::string& text : documents) {
      request.files.push_back(folder_.Write(std::to_string(files_++) + ".txt", text));
    }
    return request;
  }

  Dataset Prepare(const DatasetRequest& request) {
    return PrepareDataset(request, cache_, [&](std::string_view line) {
      if (line.starts_with("Tokenizing")) ++builds_;
    });
  }

  TemporaryDirectory folder_;
  const fs::path cache_ = folder_.path() / "cache";
  const fs::path tokenizer_ = folder_.Write("bytes/tokenizer.json", TokenizerJson({}));
  int files_ = 0;
  std::atomic<int> builds_ = 0;
};

TEST_F(Datasets, HoldEveryDocumentOnceShuffledAndEnded) {
  std::vector<std::string> documents;
  documents.reserve(31);
  for (unsigned i = 0; i < 30; ++i) documents.push_back(Prose(i, 100));
  documents.push_back(Prose(0, 600'000));
  DatasetRequest request = Request(documents);
  request.files.push_back(folder_.Write("empty.txt", ""));
  const Dataset dataset = Prepare(request);
  EXPECT_EQ(dataset.digest, DigestOfDataset(dataset.dir));
  EXPECT_EQ(dataset.vocabulary, 257);

  std::vector<std::string> stored;
  std::string text;
  for (const int64_t id : WholeStream(dataset)) {
    if (id == 0) stored.push_back(std::exchange(text, {}));
    if (id != 0) text += static_cast<char>(id - 1);
  }
  EXPECT_TRUE(std::ranges::is_permutation(stored, documents));
  EXPECT_FALSE(stored == documents);
}

TEST_F(Datasets, DependOnTheDocumentsAlone) {
  const std::string a = Prose(1, 300'000);
  const std::string b = Prose(2, 900);
  DatasetRequest request = Request({a, b});
  request.train_bpe = 300;
  const Dataset dataset = Prepare(request);
  EXPECT_EQ(dataset.vocabulary, 300);

  request.files = Request({b, a}).files;
  fs::create_symlink(request.files[0], folder_.path() / "again.txt");
  request.files.push_back(folder_.path() / "again.txt");
  EXPECT_EQ(Prepare(request).dir, dataset.dir);
  EXPECT_EQ(builds_, 1);

  request.files = Request({"\uFEFF" + b, Replace(a, "\n", "\r\n")}).files;
  EXPECT_EQ(Prepare(request).digest, dataset.digest);

  const auto row = [](const std::string& text) {
    return "{\"text\": \"" + Replace(text, "\n", "\\n") + "\"}\n";
  };
  request.files = {folder_.Write("rows.jsonl", row(b) + row(a))};
  EXPECT_EQ(Prepare(request).digest, dataset.digest);
}

TEST_F(Datasets, ChangeWithEachInput) {
  DatasetRequest request{.files = {folder_.Write("a.jsonl", R"({"text": "The first of two texts.",)"
                                                            R"( "body": "The second of them."})")},
                         .tokenizer = tokenizer_};
  std::set<std::string> digests = {Prepare(request).digest};
  const auto is_new = [&] { return digests.insert(Prepare(request).digest).second; };
  request.field = "body";
  EXPECT_TRUE(is_new());
  request.validation_tokens = 7;
  EXPECT_TRUE(is_new());
  EXPECT_EQ(Prepare(request).validation_tokens, 7);
  folder_.Write("a.jsonl", Replace(ReadFile(request.files[0]), "second", "latter"));
  EXPECT_TRUE(is_new());
  folder_.Write(tokenizer_, TokenizerJson({{"h", "e"}}));
  EXPECT_TRUE(is_new());
  folder_.Write("bytes/tokenizer_config.json", R"({"eos_token": {"content": "he"}})");
  EXPECT_TRUE(is_new());
  folder_.Write(tokenizer_, "\uFEFF" + Replace(ReadFile(tokenizer_), "\n", "\r\n"));
  EXPECT_FALSE(is_new());
}

TEST_F(Datasets, StoreIdsBeyondSixteenBits) {
  folder_.Write(tokenizer_, Replace(TokenizerJson({}), "\"a\": 98", "\"a\": 65536"));
  const Dataset dataset = Prepare(Request({std::string(50, 'a')}));
  EXPECT_EQ(dataset.vocabulary, 65537);
  EXPECT_EQ(std::ranges::count(WholeStream(dataset), 65536), 50);
}

TEST_F(Datasets, AreRebuiltWhenDamaged) {
  const DatasetRequest request = Request({Prose(1, 2000)});
  const Dataset dataset = Prepare(request);
  for (const std::string_view name :
       {kTrainShard, kValidationShard, kTokenizerFile, kTokenizerConfigFile, kDatasetManifest}) {
    const std::string sound = ReadFile(dataset.dir / name);
    std::string flipped = sound;
    flipped[sound.size() - 4] ^= 1;
    for (const std::string& damaged : {flipped, sound.substr(0, sound.size() / 2)}) {
      folder_.Write(dataset.dir / name, damaged);
      EXPECT_EQ(Prepare(request).digest, dataset.digest);
      EXPECT_TRUE(ReadFile(dataset.dir / name) == sound) << name;
    }
    fs::remove(dataset.dir / name);
    EXPECT_TRUE(ReadFile(Prepare(request).dir / name) == sound) << name;
  }
}

TEST_F(Datasets, AreBuiltOnceByConcurrentCallers) {
  const DatasetRequest request = Request({Prose(1, 300'000)});
  std::vector<std::string> digests(6);
  {
    std::vector<std::jthread> callers;
    callers.reserve(digests.size());
    for (std::string& digest : digests) {
      callers.emplace_back([&] { digest = Prepare(request).digest; });
    }
  }
  EXPECT_THAT(digests, testing::Each(Prepare(request).digest));
  EXPECT_EQ(builds_, 1);
}

TEST_F(Datasets, TakeOverWhatAKilledBuilderLeft) {
  const DatasetRequest request = Request({Prose(1, 500)});
  const fs::path dir = Prepare(request).dir;
  fs::remove_all(dir);
  const fs::path lock = folder_.Write(cache_ / dir.filename().concat(".lock"), "");
  const fs::path half = folder_.Write(cache_ / dir.filename().concat(".partial/half"), "");
  Prepare(request);
  EXPECT_FALSE(fs::exists(lock) || fs::exists(half) || fs::exists(dir / "half"));
}

TEST_F(Datasets, LeaveNothingAfterBadInput) {
  const auto refusal = [&](const DatasetRequest& request, const std::string& message) {
    EXPECT_THAT([&] { Prepare(request); }, IsRefused(message));
    fs::remove_all(cache_ / "stamps");
    EXPECT_TRUE(fs::is_empty(cache_)) << message;
  };
  refusal(Request({Prose(1, 500), "\n\xFF"}), "1.txt:2: byte 0xFF");
  refusal(Request({"", "Hi"}), "only 3 tokens of text");
  refusal({.files = {"/dev/null"}, .train_bpe = 300}, "/dev/null: not a regular file");
  refusal({.files = {tokenizer_}, .train_bpe = 256}, "must be from 257");
  DatasetRequest request = Request({std::string(99, 'a')});
  request.validation_tokens = 100;
  refusal(request, "validation_tokens is 100, but the text has 100 tokens");
  folder_.Write(tokenizer_, Replace(TokenizerJson({}), kEndOfText, "<stop>"));
  refusal(request, "cannot tell which is the end-of-text token");
  folder_.Write("bytes/tokenizer_config.json", R"({"eos_token": "</s>"})");
  request.tokenizer = folder_.Write("bytes/other.json", ReadFile(tokenizer_));
  refusal(request, R"("eos_token" is "</s>", which is not a token)");
}

TEST_F(Datasets, GiveTheLeadingTokensOfAText) {
  const Dataset dataset = Prepare(Request({Prose(1, 500)}));
  const fs::path text = folder_.Write("fixed.txt", "\uFEFFa\r\nb");
  EXPECT_THAT(LeadingTokens(dataset, text, 2), testing::ElementsAre('a' + 1, '\n' + 1));
  EXPECT_THAT([&] { LeadingTokens(dataset, text, 4); }, IsRefused("fixed.txt: only 3 tokens"));
}

TEST_F(Datasets, StampsLastUntilAFileChangesAndDistrustNewFiles) {
  const fs::path file = folder_.Write("a.txt", "old");
  const std::string digest = DigestOf("old");
  const auto modified = fs::last_write_time(file);
  const auto age = [&] { return fs::file_time_type::clock::now() - modified; };
  while (!Stamp(cache_, {file}).Recall()) {
    ASSERT_LT(age(), std::chrono::minutes(2));
    Stamp(cache_, {file}).Remember(digest);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_GT(age(), std::chrono::milliseconds(1500));
  EXPECT_EQ(Stamp(cache_, {file}).Recall(), digest);

  std::ofstream(file) << "new";
  fs::last_write_time(file, modified);
  EXPECT_EQ(Stamp(cache_, {file}).Recall(), std::nullopt);
}

TEST(DocumentList, SortsAcrossAnyNumberOfRuns) {
  const TemporaryDirectory folder;
  std::mt19937 random(0);
  for (const int size : {0, 1, 299, 300, 301, 900, 2000}) {
    DocumentList list(folder.path() / "list", 300);
    std::vector<StoredDocument> documents;
    for (int i = 0; i < size; ++i) {
      list.Add(documents.emplace_back(StoredDocument{.key = random() % 500, .offset = i}));
    }
    std::ranges::sort(documents);
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<StoredDocument> sorted;
      list.ReadSorted([&](const StoredDocument& document) { sorted.push_back(document); });
      EXPECT_TRUE(sorted == documents) << size;
    }
  }
}

TEST(HoldOut, TakesExactlyItsShareFromEveryPart) {
  for (const int64_t total : {int64_t{1'000}, int64_t{1'000'003}, int64_t{15'000'000'000}}) {
    for (const int64_t validation : {DefaultValidationTokens(total), total / 3}) {
      HoldOut hold_out(total, validation);
      std::array<int64_t, 4> by_quarter{};
      for (int64_t at = 0; at < total;) {
        const HoldOut::Stretch stretch = hold_out.Next(total - at);
        ASSERT_GT(stretch.size, 0);
        if (stretch.validation) by_quarter.at(4 * at / total) += stretch.size;
        at += stretch.size;
      }
      EXPECT_EQ(std::reduce(by_quarter.begin(), by_quarter.end()), validation);
      EXPECT_THAT(by_quarter, testing::Each(testing::Ge(validation / 8)));
    }
  }
}

TEST(HoldOut, ScalesWithTheCorpus) {
  EXPECT_EQ(DefaultValidationTokens(1'000), 200);
  EXPECT_EQ(DefaultValidationTokens(100'000), 4'096);
  EXPECT_EQ(DefaultValidationTokens(6'400'000), 100'000);
  EXPECT_EQ(DefaultValidationTokens(15'000'000'000), 4'194'304);
}

}  // namespace
}  // namespace ablate::test
