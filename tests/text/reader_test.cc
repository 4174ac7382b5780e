#include <zlib.h>

#include <map>

#include "client/data/dataset.h"
#include "client/data/pipeline.h"
#include "common/base/text/unicode.h"
#include "tests/support/temporary_directory.h"
#include "tests/text/fixtures.h"

namespace ablate::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;

std::string Utf16(const std::string& text, bool big_endian) {
  std::string bytes;
  const auto add = [&](char32_t unit) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  };
  add(0xFEFF);
  for (size_t at = 0; at < text.size(); at += CharacterAt(text, at).size) {
    const char32_t code = CharacterAt(text, at).code;
    if (code > 0xFFFF) add(0xD7C0 + (code >> 10));
    add(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return bytes;
}

class Reader : public testing::Test {
 protected:
  std::vector<std::string> Read(const fs::path& name, std::string_view bytes, int threads = 3,
                                const std::string& field = "text") {
    std::vector<std::string> documents;
    std::string text;
    TokenizeCorpus({{folder_.Write(name, bytes)}, field}, tokenizer_, threads,
                   [&](std::span<const int32_t> ids, bool ends_document) {
                     for (const int32_t id : ids) text += static_cast<char>(id - 1);
                     if (ends_document) documents.push_back(std::exchange(text, {}));
                   });
    return documents;
  }

  std::string Gzip(const std::string& text) {
    const fs::path path = folder_.path() / "compressed";
    gzFile file = gzopen(path.c_str(), "wb1");
    gzfwrite(text.data(), 1, text.size(), file);
    gzclose(file);
    return ReadFile(path);
  }

  std::vector<std::string> List(const std::string& pattern) {
    std::vector<std::string> names;
    for (const fs::path& file : ListTextFiles(pattern, base_)) {
      names.push_back(file.lexically_normal().lexically_relative(base_));
    }
    return names;
  }

  TemporaryDirectory folder_;
  const fs::path base_ = folder_.path() / "[a]*";  // Never a pattern.
  Tokenizer tokenizer_ = ByteTokenizer();
};

TEST_F(Reader, ReadsTextHoweverItWasSaved) {
  for (const std::string& text : {""s, "a\n"s, "a\rb\r"s, Prose(1, 700'000)}) {
    const std::string windows = Replace(text, "\n", "\r\n");
    for (const std::string& bytes :
         {text, "\uFEFF" + windows, Utf16(windows, false), Utf16(text, true), Gzip(windows),
          Gzip(text.substr(0, text.size() / 2)) + Gzip(text.substr(text.size() / 2))}) {
      EXPECT_TRUE(Read("a.txt", bytes) == std::vector{text}) << bytes.size();
    }
  }
}

TEST_F(Reader, JoinsWhatABlockCutsInTwo) {
  for (size_t size = 65'528; size <= 65'536; ++size) {
    const std::string start(size, 'a');
    EXPECT_TRUE(Read("a.txt", start + "\r\n😀", 1) == std::vector{start + "\n😀"}) << size;
    const std::string half = start.substr(0, size / 2) + "😀";
    EXPECT_TRUE(Read("a.txt", Utf16(half, false), 1) == std::vector{half}) << size;
  }
}

TEST_F(Reader, TakesAFieldExactlyAsStored) {
  const std::string lines =
      "\uFEFF\r\n{\"text\": \" a\\r\\n\\u0000\", \"body\": \"x\"}\r\n  \n\n"
      "{\"body\": \"y\", \"text\": \"\"}\n{\"text\": \"\\ufeff\\ud83d\\ude00\", \"body\": \"z\"}";
  for (const char* name : {"a.jsonl", "a.JSONL.txt", "a.ndjson", "a.json", "a.json.gz", "a"}) {
    EXPECT_THAT(Read(name, lines), ElementsAre(" a\r\n\0"s, "", "\uFEFF😀")) << name;
  }
  EXPECT_THAT(Read("a.jsonl", lines, 1, "body"), ElementsAre("x", "y", "z"));
  EXPECT_THAT(Read("a.jsonl", "\n"), testing::IsEmpty());
}

TEST_F(Reader, TakesOtherJsonAsText) {
  const std::string schema = "{\n  \"text\": {\"type\": \"string\"}\n}\n";
  EXPECT_THAT(Read("schema.json", schema), ElementsAre(schema));
  EXPECT_THAT(Read("a.txt", R"({"text": "a"})"), ElementsAre(R"({"text": "a"})"));
}

TEST_F(Reader, NamesTheFileAndLineOfAFault) {
  const std::string row = "{\"text\": \"a\"}\n";
  const std::string compressed = Gzip(Replace(Prose(1, 5000), "\n", ""));
  // The message starts with the file's name.
  const std::map<std::string, std::string> faults = {
      {"a.txt:2: byte 0xE9 is not valid UTF-8", "a\ncaf\xE9 au lait"},
      {"a.txt:100001: byte 0xED", std::string(100'000, '\n') + "\xED\xA0\x80"},
      {"a.txt:1: byte 0xE4", "cut off: \xE4\xB8"},
      {"a.txt:1: byte 0xC0", "\xC0\xAF"},
      {"a.txt:3: a NUL byte", "\n\na\0b\0"s},
      {"a.txt:2: not valid UTF-16", Utf16("a\n", true) + "\xD8\x3D"},
      {"a.txt:1: not valid UTF-16", Utf16("a", true) + "b"},
      {"a.txt:1: UTF-32", "\xFF\xFE\0\0a\0\0\0"s},
      {"a.gz:1: the gzip data is truncated", compressed.substr(0, compressed.size() - 3)},
      {"b.gz:1: the gzip data is truncated or damaged", compressed + "?" + compressed},
      {"a.parquet.gz:1: this is only a Git LFS pointer", "version https://git-lfs.github.com/"},
      {"a.jsonl.zst:1: the zstd data is truncated", "\x28\xB5\x2F\xFD"},
      {"a.jsonl.gz:1: the compressed file is empty", ""},
      {"a.jsonl:2: a NUL byte", row + "{\"text\": \"a\"}\0"s},
      {R"(a.jsonl:3: no field "text"; set `field` to the one with the text (this row has "body"))",
       row + "\n{\"body\": \"a\"}"},
      {"a.jsonl:2: the field \"text\" must be a string", row + "{\"text\": null}"},
      {"a.jsonl:2: a JSON array", row + "[]"},
      {"a.jsonl:2: not valid JSON", row + R"({"text": "\ud83d"})"},
      {"a.jsonl:1: a JSON array", std::string(100'000, '[') + std::string(100'000, ']')},
      {"a.json:1: not valid JSON", "{\"text\": \"a\", \"score\": None}\n" + row}};
  for (const auto& fault : faults) {
    const std::string name = fault.first.substr(0, fault.first.find(':'));
    EXPECT_THAT([&] { Read(name, fault.second); }, IsRefused(fault.first));
  }
}

TEST_F(Reader, RefusesAnEndlessLineOrWord) {
  const std::string endless = Replace(std::string(257, '.'), ".", Gzip(std::string(1 << 20, 'a')));
  EXPECT_THAT([&] { Read("a.jsonl.gz", endless); }, IsRefused(":1: the row is longer than"));
  tokenizer_ = LoadTokenizer({"pairs.json", TokenizerJson({{"a", "a"}})});
  EXPECT_THAT([&] { Read("a.txt.gz", endless); }, IsRefused("limit of 4 MiB without a space"));
}

TEST_F(Reader, GivesTheSameOrderAndFirstFaultOnAnyNumberOfThreads) {
  std::vector<std::string> documents;
  std::string lines;
  for (unsigned i = 0; i < 1000; ++i) {
    documents.push_back(Replace(Prose(i, 1500), "\n", ""));
    lines += "{\"text\": \"" + documents.back() + "\"}\n";
  }
  const std::string faulty = lines + "{}\n" + lines + "\xFF";
  for (const int threads : {1, 2, 8}) {
    EXPECT_TRUE(Read("a.jsonl", lines, threads) == documents);
    EXPECT_THAT([&] { Read("a.jsonl", faulty, threads); }, IsRefused("a.jsonl:1001: no field"));
  }
}

TEST_F(Reader, ListsFoldersAndGlobs) {
  for (const char* name : {"b.txt", "[x].md", ".hidden", ".git/c.txt", "d/a.txt", "d/e/f.txt"}) {
    folder_.Write(base_ / name, "text");
  }
  fs::create_directory_symlink("..", base_ / "d/e/loop");
  fs::create_symlink("self", base_ / "d/self");
  fs::create_directory(base_ / "empty");

  EXPECT_THAT(List("."), ElementsAre("[x].md", "b.txt", "d/a.txt", "d/e/f.txt"));
  EXPECT_THAT(List("d/"), ElementsAre("d/a.txt", "d/e/f.txt"));
  EXPECT_THAT(List("*.txt"), ElementsAre("b.txt"));
  EXPECT_THAT(List("**/*.txt"), ElementsAre("b.txt", "d/a.txt", "d/e/f.txt"));
  EXPECT_THAT(List("?/**"), ElementsAre("d/a.txt", "d/e/f.txt"));
  EXPECT_THAT(List("[x].md"), ElementsAre("[x].md"));
  EXPECT_THAT(List(".*"), ElementsAre(".git/c.txt", ".hidden"));
  EXPECT_THAT([&] { List("nothing"); }, IsRefused("nothing does not exist"));
  EXPECT_THAT([&] { List("*.rst"); }, IsRefused("no file matches"));
  EXPECT_THAT([&] { List("empty"); }, IsRefused("there are no files in"));
}

}  // namespace
}  // namespace ablate::test
