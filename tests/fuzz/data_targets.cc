#include <cstdint>

#include "ablate/evaluation.h"
#include "ablate/token_shard.h"
#include "client/data/reader/corpus_reader.h"
#include "client/data/reader/token_file.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/text/unicode.h"
#include "common/base/yaml/yaml.h"
#include "tests/fuzz/target.h"

namespace ablate::fuzz {
namespace {

using namespace std::string_literals;

constexpr std::string_view kTokenizer = R"json({"normalizer":{"type":"NFC"},"added_tokens":[
{"id":5,"content":"<s>","lstrip":true,"rstrip":true,"single_word":false,"normalized":false}],
"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Digits","individual_digits":true},
{"type":"Split","pattern":{"Regex":"(?i:'s)|[^\\s\\p{L}]?\\p{L}+|\\s+(?!\\S)"},
"behavior":"Isolated","invert":false},
{"type":"ByteLevel","add_prefix_space":true,"use_regex":true}]},
"model":{"type":"BPE","unk_token":"?","fuse_unk":true,"ignore_merges":true,
"vocab":{"a":0,"b":1,"ab":2,"aba":3,"?":4},"merges":["a b",["ab","a"]]}})json";

void FeedShard(std::string_view bytes) {
  const TokenShard shard(SaveInput("train.tokens", bytes));
  std::vector<int64_t> ids(shard.size());
  shard.Read(0, ids);
  for (const int64_t id : ids) Require(id >= 0 && id < shard.vocabulary(), "ids are in range");
}

void FeedTokenFile(std::string_view bytes) {
  const TokenFile file = DescribeTokenFile(SaveInput("train.bin", bytes), 0);
  int64_t size = file.header_bytes;
  ReadTokenFile(file, 0, file.size, 50'257,
                [&](std::span<const int32_t> ids) { size += std::ssize(ids) * file.id_bytes; });
  Require(size == std::ssize(bytes), "every byte is read");
}

void FeedTokenizer(std::string_view bytes) {
  const Tokenizer tokenizer =
      LoadTokenizer({"tokenizer.json", std::string(bytes)}, UnknownToken::kAllowed);
  WordEncoder words(tokenizer.model());
  std::vector<int32_t> ids;
  tokenizer.Split(
      "abab's  <s> 12 e\u0301\u4e2d\n\naba <s>",
      [&](std::string_view word) { words.Encode(word, ids); },
      [&](int32_t id) { ids.push_back(id); });
  for (const int32_t id : ids) Require(id >= 0 && id < tokenizer.vocabulary(), "ids are in range");
}

void FeedCorpus(std::string_view bytes) {
  // That would start another program.
  if (bytes.starts_with("PAR1") || bytes.starts_with("ARROW1") ||
      bytes.starts_with("\xFF\xFF\xFF\xFF")) {
    return;
  }
  static const Tokenizer tokenizer = LoadTokenizer({"bytes.json", TokenizerJson({})});
  const auto path = SaveInput("corpus", bytes);
  for (const bool skip_bad : {true, false}) {
    const Corpus corpus{.files = {path}, .skip_bad = skip_bad};
    CorpusReader reader(corpus, tokenizer);
    while (std::optional<Passage> passage = reader.Next()) {
      ExtractText(corpus, *passage);
      Require(ValidUtf8Prefix(passage->text) == passage->text.size(), "text is UTF-8");
    }
  }
}

void FeedEvaluation(std::string_view bytes) {
  const Evaluation evaluation = ParseEvaluation(bytes);
  Require(ParseEvaluation(Serialize(evaluation)) == evaluation, "it survives being written");
}

void FeedYaml(std::string_view bytes) { ReadYamlFile(SaveInput("sweep.yaml", bytes)); }

std::string LlmCFile(uint32_t magic, uint32_t version, const std::string& two_ids) {
  return LittleEndian(magic, version, 2) + std::string(1012, '\0') + two_ids;
}

}  // namespace

std::vector<Target> DataTargets() {
  const Choice choice{.context = {1, 2}, .continuation = {3}, .characters = 4};
  return {
      {"shard",
       FeedShard,
       {"ABLTOKNS" + LittleEndian(1, 2, int64_t{300}, int64_t{2}, uint16_t{7}, uint16_t{299}),
        "ABLTOKNS" + LittleEndian(1, 4, int64_t{70'000}, int64_t{1}, 69'999)}},
      {"token_file",
       FeedTokenFile,
       {"a\1b\2", LlmCFile(20240520, 1, "a\1b\2"), LlmCFile(20240801, 7, LittleEndian(5, 6))}},
      {"tokenizer", FeedTokenizer, {std::string(kTokenizer)}},
      {"corpus",
       FeedCorpus,
       {"\uFEFF{\"text\": \"a\\u00e9\", \"n\": [1.5]}\r\n\n{\"text\": \"\u4e2d\"}",
        "\xFF\xFEh\0\r\0\n\0\x3D\xD8\x00\xDE"s,
        // One stored block each: "hi" as zstd, and nothing as gzip.
        "\x28\xB5\x2F\xFD\x20\x02\x11\0\0hi"s,
        "\x1F\x8B\x08\0\0\0\0\0\0\x03\x01\0\0\xFF\xFF\0\0\0\0\0\0\0\0"s}},
      {"evaluation",
       FeedEvaluation,
       {Serialize(Evaluation{.task = "piqa", .rows = {{.choices = {choice, choice}, .gold = 1}}})}},
      {"yaml",
       FeedYaml,
       {"name: a # b\nseeds: &s [1, 2]\nmodel: {hidden: 64}\ngrid:\n  x: *s\n  y:\n    - "
        "\"\\n\"\n"}},
  };
}

}  // namespace ablate::fuzz
