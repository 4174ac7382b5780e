// Which of the files that a user names are trained on, held out, or no text at all.

#include "client/data/reader/corpus_files.h"

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/temporary_directory.h"
#include "tests/text/fixtures.h"

namespace ablate::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

class CorpusFolder : public testing::Test {
 protected:
  // Starts anew, below a folder whose name must not count.
  void Make(const Names& names) {
    base_ = folder_.path() / std::to_string(made_++) / "test";
    for (const std::string& name : names) Write(name, "some text");
  }

  void Write(const std::string& name, const std::string& text) {
    folder_.Write(base_ / name, text);
  }

  // "TRAINING FILES | VALIDATION FILES".
  std::string Sorted(const Names& patterns = {"."}, Content content = Content::kText) {
    std::vector<FileList> lists;
    lists.reserve(patterns.size());
    for (const std::string& pattern : patterns) lists.push_back(ListFiles(pattern, base_));
    notes_.clear();
    const CorpusFiles files =
        SortCorpusFiles(lists, content, [&](std::string_view note) { (notes_ += note) += '\n'; });
    const auto names = [&](const std::vector<fs::path>& paths) {
      std::string text;
      for (const fs::path& path : paths) {
        text += path.lexically_normal().lexically_relative(base_).string() + " ";
      }
      return text;
    };
    std::string text = names(files.train) + "| " + names(files.validation);
    text.pop_back();
    return text;
  }

  TemporaryDirectory folder_;
  fs::path base_;
  int made_ = 0;
  std::string notes_;
};

TEST_F(CorpusFolder, NamesGiveSplits) {
  // Each is for training, validation and testing.
  const std::vector<Names> sets = {
      {"train.txt", "val.txt", "test.txt"},
      {"wiki.train.raw", "wiki.valid.raw", "wiki.test.raw"},
      {"book.txt", "wiki.valid.raw", "ptb.test"},
      {"TinyStories-train.txt", "TinyStories-valid.txt", "TinyStories-TEST.txt"},
      {"poems.txt", "poems_val.txt", "poems_test.txt"},
      {"train.en", "dev.en", "eval.en"},
      {"c4-train.00000-of-01024.json.gz", "c4-validation.00000-of-00008.json.gz", "x_test.jsonl"},
      {"000.parquet", "data/validation-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"},
      {"train/chunk1/0.jsonl.zst", "validation/chunk1/example_holdout_0.jsonl.zst", "test/a/0.txt"},
      {"train/chunk1/example_train_0.jsonl.zst", "validation/chunk1/example_holdout_0.jsonl.zst",
       "test/chunk1/example_holdout_0.jsonl.zst"},
      {"train/train-00000.parquet", "val/train-00000.parquet", "test/train/data-00000.arrow"},
      {"train-00000-6c0f1e9a.parquet", "dev-00000-9d8e7b01.parquet", "eval_matched.parquet"},
      {"corpus.jsonl", "dev.jsonl", "holdout.jsonl"},
      {"train_100M/a.txt", "dev/a.txt", "test_10k.txt"},
      {"train.txt", "valid_small.txt", "test_a.txt"},
      {"trainset.txt", "valset.txt", "testSet.txt"},
      {"trainData.txt", "devData.txt", "testdata.txt"},
      {"owt_train/a.txt", "owt_val/a.txt", "owt_test/a.txt"},
      {"split=train/0.csv", "split=validation/0.csv", "split=test/train-station.txt"}};
  for (const Names& set : sets) {
    Make(set);
    for (const Names& patterns : {{"."}, {"*"}, {"**"}, set}) {
      EXPECT_EQ(Sorted(patterns), set[0] + " | " + set[1]) << patterns[0];
      EXPECT_THAT(notes_, testing::HasSubstr(set[2] + ", a test split"));
    }
  }
}

TEST_F(CorpusFolder, OrdinaryNamesGiveNone) {
  Make({"README.md", "a.cc", "a_test.cc", "add_test.rst", "contest.txt", "prop_test/a.rst",
        "release/dev.txt", "the_test_of_time.txt", "validation.rst"});
  EXPECT_EQ(Sorted(),
            "README.md a.cc a_test.cc add_test.rst contest.txt prop_test/a.rst release/dev.txt "
            "the_test_of_time.txt validation.rst |");
  EXPECT_EQ(notes_, "");
}

TEST_F(CorpusFolder, NorDoTopics) {
  Make({"Bus.txt", "Car.txt", "Test_cricket.txt", "Train.txt"});
  EXPECT_EQ(Sorted(), "Bus.txt Car.txt Test_cricket.txt Train.txt |");
  Make({"dataset.jsonl", "drug_testing.jsonl", "web_dev.jsonl"});
  EXPECT_EQ(Sorted(), "dataset.jsonl drug_testing.jsonl web_dev.jsonl |");
}

TEST_F(CorpusFolder, TheNamedFolderCountsAndThoseAboveItDoNot) {
  Make({"all/a.txt", "test/b.txt", "test/inner/c.txt", "val/d.txt"});
  EXPECT_EQ(Sorted({"all", "test/", "val"}), "all/a.txt | val/d.txt");
  EXPECT_EQ(Sorted({"test/inner", "test/b.txt"}), "test/inner/c.txt test/b.txt |");
  EXPECT_EQ(Sorted({"val"}), "val/d.txt |");
  EXPECT_THAT([&] { Sorted({"test", "val"}); },
              IsRefused("b.txt and 1 more is set aside as a test"));
}

TEST_F(CorpusFolder, ALinkDoesNotBringAHeldOutFileIntoTraining) {
  Make({"b.bin", "x_val.bin", "y_test.bin"});
  fs::create_symlink("x_val.bin", base_ / "a.bin");
  fs::create_symlink("y_test.bin", base_ / "c.bin");
  EXPECT_EQ(Sorted({"."}, Content::kTokens), "b.bin | x_val.bin");
}

TEST_F(CorpusFolder, CardsAndMetadataAreNoText) {
  Make({"LICENSE", "README.md", "dataset_dict.json", "load.py", "sums.md5", "d/0.arrow",
        "d/1.arrow", "d/cache-1f.arrow", "d/dataset_info.json", "d/state.json"});
  EXPECT_EQ(Sorted(), "d/0.arrow d/1.arrow |");
  EXPECT_EQ(Sorted({"README.md"}), "README.md |");

  Make({"schema.json", "schema.yaml"});
  Write("schema.json", "{\n  \"type\": \"object\"\n}");
  EXPECT_EQ(Sorted(), "schema.json schema.yaml |");

  Make({"a.txt", "metadata.csv"});
  Write("README.md", "---\nlicense: mit\n---\n# Poems\n");
  EXPECT_EQ(Sorted(), "a.txt |");
}

TEST_F(CorpusFolder, CodeInASplitsFolderIsText) {
  Make({"README.md", "split.py", "train/a.c", "train/b.c", "train/c.c", "train/meta.c",
        "train/x.py", "val/a.c", "val/b.c", "val/ci.yml"});
  EXPECT_EQ(Sorted(),
            "train/a.c train/b.c train/c.c train/meta.c train/x.py | val/a.c val/b.c val/ci.yml");
  Make({"train/0.jsonl", "train/1.jsonl", "train/README.md", "train/load.py"});
  EXPECT_EQ(Sorted(), "train/0.jsonl train/1.jsonl |");
}

TEST_F(CorpusFolder, MetadataBesideOnlyACardIsTheText) {
  Make({"LICENSE", "README.md", "metadata.csv"});
  EXPECT_EQ(Sorted(), "metadata.csv |");
}

TEST_F(CorpusFolder, WhatAblateWroteAndSecretsAreNoText) {
  const std::string dataset = "datasets/" + std::string(64, 'a');
  Make({"a.txt", "lab/coordinator.lock", "lab/secrets/tls.pem", "lab/server.log", "lab/own.txt",
        "lab/" + dataset + "/tokenizer.json", "old-cache/stamps/v1/1", "old-cache/corpora/c/0.txt",
        "set/dataset.json", "set/train.tokens", "w/worker.lock", "w/worker.json", "user.token"});
  Write("backup/results.db", std::string(68, ' ') + "ABLT");
  Write("backup/runs/record.txt", "some text");
  Write("for-a-colleague.txt", R"({"address": "localhost:1", "format": 1, "token": "0123"})");
  Write("key.txt", "-----BEGIN EC PRIVATE KEY-----\n");
  fs::create_symlink("lab/secrets/tls.pem", base_ / "link.txt");
  for (const char* pattern : {".", "*", "**", "**/*"}) {
    EXPECT_EQ(Sorted({pattern}), "a.txt |") << pattern;
    EXPECT_THAT(notes_, testing::HasSubstr("a runs folder"));
  }
  EXPECT_EQ(Sorted({"lab"}), "lab/own.txt |");
  EXPECT_EQ(Sorted({"old-cache/corpora/c"}), "old-cache/corpora/c/0.txt |");
  for (const char* pattern :
       {"lab/secrets", "lab/server.log", "for-a-colleague.txt", "old-cache"}) {
    EXPECT_THAT([&] { Sorted({pattern}); }, IsRefused("is never read as text")) << pattern;
  }
}

}  // namespace
}  // namespace ablate::test
