// Agreement with the `tokenizers` library is tested in test_tokenizer_parity.py.
#include <algorithm>
#include <format>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "client/data/tokenizer/bpe_trainer.h"
#include "client/data/tokenizer/byte_alphabet.h"
#include "common/base/json.h"
#include "common/base/text/unicode.h"
#include "tests/text/fixtures.h"

namespace ablate::test {
namespace {

using testing::ElementsAre;

Tokenizer Patched(const std::string& patch, const Merges& merges = {}) {
  Json json = Json::parse(TokenizerJson(merges));
  json.merge_patch(Json::parse(patch));
  return LoadTokenizer({"t.json", json.dump()});
}

TEST(Tokenizer, MergesByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer = Patched("{}", {{"b", "c"}, {"a", "b"}, {"a", "a"}});
  EXPECT_EQ(tokenizer.vocabulary(), 260);
  EXPECT_THAT(Encode(tokenizer, "abc"), ElementsAre('a' + 1, 257));
  EXPECT_THAT(Encode(tokenizer, "aaa<|endoftext|>"), ElementsAre(259, 'a' + 1, 0));
}

TEST(Tokenizer, RefusesWhatItCannotDoByName) {
  const std::map<std::string, std::string> faults = {
      {R"({"model": null})", "not a Hugging Face tokenizer.json"},
      {R"({"model": {"type": "Unigram"}})", "the model \"Unigram\" is not supported"},
      {R"({"model": {"dropout": 0.1}})", "the BPE option \"dropout\""},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "the BPE option \"end_of_word_suffix\""},
      {R"({"model": {"merges": ["a b"]}})", "a merge needs \"ab\""},
      {R"({"model": {"merges": ["a b c"]}})", "the merge \"a b c\" is not a pair"},
      {R"({"model": {"vocab": {"a": -1}}})", "the id of \"a\" is -1"},
      {R"({"model": {"vocab": {"a": 4294967296}}})", "the id of \"a\" is 4294967296"},
      {R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]}})",
       "the normalizer \"NFKC\""},
      {R"({"normalizer": {"type": "Replace", "pattern": {"String": "a"}, "content": "b"}})",
       "the normalizer \"Replace\""},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", "the pre-tokenizer \"Whitespace\""},
      {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}})",
       "the Metaspace replacement \"_\""},
      {R"({"pre_tokenizer": {"type": "Sequence",
                             "pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]}})",
       "the pre-tokenizer \"Digits\" after ByteLevel"},
      {R"({"added_tokens": [{"id": 1}]})", "not a valid tokenizer.json"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { Patched(fault.first); }, IsRefused("t.json: " + fault.second));
  }
}

TEST(Pattern, RefusesSyntaxOnWhichEnginesDiffer) {
  for (const char* regex : {R"(\w+)", R"(\h)", R"(\p{Han})", "[[:alpha:]]", "[a-z&&b]", "a{1,3}+",
                            "(?m).", "a*", "a\\"}) {
    EXPECT_THAT([&] { Pattern::FromRegex(regex); }, IsRefused("is not supported")) << regex;
  }
  EXPECT_THAT([] { Pattern::FromRegex("(a"); }, IsRefused("is not valid"));
}

TEST(Pattern, MatchesARepeatedGroupBeyondTheCompiledCodesStack) {
  const std::string text(200'000, 'a');
  EXPECT_EQ(Pattern::FromRegex("(?:a|bc)+").Find(text, 0)->end, text.size());
}

TEST(Tokenizer, ADamagedFileLoadsOrIsBadInput) {
  Json sound = Json::parse(TokenizerJson({}));
  sound["model"]["vocab"] = {{"a", 1}, {"b", 2}, {"ab", 3}};
  sound["model"]["merges"] = {"a b"};
  sound["normalizer"] = {{"type", "NFC"}};
  sound["pre_tokenizer"] = Json::parse(R"({"type": "Sequence", "pretokenizers": [
      {"type": "Split", "pattern": {"Regex": "a"}, "behavior": "Isolated"}, {"type": "ByteLevel"}]})");
  const Json leaves = sound.flatten();
  int refused = 0;
  for (const auto& leaf : leaves.items()) {
    for (Json::json_pointer at(leaf.key()); !at.empty(); at = at.parent_pointer()) {
      for (const Json& junk : Json::parse(R"([null, true, -1, 1e99, "", [], [0, 0], {"a": {}}])")) {
        Json damaged = sound;
        damaged[at] = junk;
        try {
          LoadTokenizer({"t.json", damaged.dump()});
        } catch (const BadInput& error) {
          ASSERT_THAT(error.what(), testing::StartsWith("t.json: "));
          ++refused;
        }
      }
    }
  }
  EXPECT_GT(refused, 100);
}

// Quadratic work on any of these would take hours.
TEST(Tokenizer, CopesWithHugeWords) {
  const Tokenizer tokenizer =
      Patched(R"({"normalizer": {"type": "NFC"}})", {{"a", "a"}, {" ", " "}});
  constexpr size_t kSize = 1 << 20;
  EXPECT_EQ(Encode(tokenizer, std::string(kSize, 'a')), std::vector<int32_t>(kSize / 2, 257));
  EXPECT_EQ(Encode(tokenizer, std::string(kSize, ' ')), std::vector<int32_t>(kSize / 2, 258));
  const std::string marks(kSize / 2, '.');
  std::string storage;
  EXPECT_TRUE(ToNfc(Replace(marks, ".", "\u0301\u0323"), storage) ==
              Replace(marks, ".", "\u0323") + Replace(marks, ".", "\u0301"));
}

TEST(Tokenizer, RefusesAByteThatItLacksUnlessTheUnknownTokenIsAllowed) {
  Json json = Json::parse(TokenizerJson({}));
  json["model"]["vocab"].erase("\u00a9");  // The second byte of U+00E9.
  json["model"]["unk_token"] = "?";
  const TokenizerFile file{"t.json", json.dump()};
  const Tokenizer tokenizer = LoadTokenizer(file);
  std::vector<int32_t> ids = {7};
  EXPECT_THAT([&] { Encoder(tokenizer).Encode("a caf\u00e9", ids); }, IsRefused("U+00E9"));
  EXPECT_THAT(ids, ElementsAre(7));
  EXPECT_THAT(Encode(LoadTokenizer(file, UnknownToken::kAllowed), "\u00e9"),
              ElementsAre(0xC3 + 1, '?' + 1));
}

// The word's last letter decides how every pair before it is merged.
TEST(Tokenizer, EncodesAWordWhoseEndReachesBackOverAnyWindow) {
  constexpr int kLetters = 20'000;
  Json json = Json::parse(R"({"model": {"type": "BPE"}})");
  std::vector<std::string> letters(kLetters + 1);
  std::string word;
  for (int i = 0; i <= kLetters; ++i) {
    AppendUtf8(0x20000 + i, letters[i]);
    word += letters[i];
    json["model"]["vocab"][letters[i]] = i;
  }
  std::vector<int32_t> expected = {0};
  for (int i = kLetters; i > 0; --i) {
    json["model"]["vocab"][letters[i - 1] + letters[i]] = kLetters + i;
    json["model"]["merges"].push_back(letters[i - 1] + " " + letters[i]);
  }
  for (int i = 2; i <= kLetters; i += 2) expected.push_back(kLetters + i);
  EXPECT_TRUE(Encode(LoadTokenizer({"t.json", json.dump()}), word) == expected);
}

TEST(Tokenizer, CutsBetweenWordsAndWhereNoMergeReachesAcross) {
  const auto cut = [](const std::string& patch, std::string_view text) {
    return Patched(patch, {{"a", "a"}}).LastCut(text, 0);
  };
  EXPECT_EQ(cut("{}", "aa aa\n aaa"), 5);
  EXPECT_EQ(cut("{}", "aaaa,aaaa"), 4);
  EXPECT_EQ(cut("{}", "aabaaaaaa"), 3);
  EXPECT_EQ(cut("{}", "aaaaaaaaa"), 0);
  EXPECT_EQ(cut("{}", "aaa\u4e2d\u6587\xE4"), 6);
  EXPECT_EQ(cut(R"({"added_tokens": [{"content": "a\n"}]})", "aa aa\n aaa"), 2);
  EXPECT_EQ(cut(R"({"added_tokens": [{"content": "a", "rstrip": true}]})", "aa aa\n aaa"), 0);
  EXPECT_EQ(cut(R"({"model": {"ignore_merges": true}})", "aabaaaaaa"), 0);
}

const std::vector<std::string>& AwkwardPieces() {
  static const std::vector<std::string> pieces = {
      "a",  "e", "r", "l", "s",   "'", "'", " ",      " ",      "\n",     "\u2581",
      "\t", "1", "2", ".", "<s>", "<", ">", "\u0301", "\u4e2d", "\u1100", "\u1161"};
  return pieces;
}

// Its random merges cross every kind of border, so that a wrong cut shows.
Json RandomModel(bool byte_level, std::mt19937& random) {
  std::vector<std::string> tokens;
  Json vocabulary;
  const auto add = [&](const std::string& token) { vocabulary.emplace(token, vocabulary.size()); };
  for (int byte = 0; byte < 256; ++byte) {
    add(byte_level ? SpellBytes(std::string(1, static_cast<char>(byte)))
                   : std::format("<0x{:02X}>", byte));
  }
  for (const std::string& piece : AwkwardPieces()) {
    if (byte_level) {
      for (const char byte : piece) tokens.push_back(SpellBytes({&byte, 1}));
    } else if (piece != "<s>" && piece != "\u4e2d") {
      add(tokens.emplace_back(piece));
    }
  }
  Json merges;
  for (int i = 0; i < 300; ++i) {
    const size_t choices = std::min<size_t>(tokens.size(), 50);
    const std::string left = tokens[random() % choices];
    const std::string right = tokens[random() % choices];
    merges.push_back(Json::array({left, right}));
    add(tokens.emplace_back(left + right));
  }
  return {{"vocab", vocabulary}, {"merges", merges}, {"byte_fallback", !byte_level}};
}

TEST(Tokenizer, GivesThePartsOfACutTextTheIdsOfTheWhole) {
  const Json normalizers = Json::parse(R"([null, {"type": "NFC"},
      {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "\u2581"},
          {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}]}])");
  const Json rules = Json::parse(R"json([null, {"type": "Digits", "individual_digits": false},
      {"type": "Split", "behavior": "Isolated", "pattern": {"Regex":
       "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}}])json");
  const Json last_steps = Json::parse(R"([null,
      {"type": "ByteLevel"}, {"type": "ByteLevel", "add_prefix_space": true},
      {"type": "ByteLevel", "use_regex": false}, {"type": "Metaspace", "replacement": "\u2581"},
      {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first", "split": false}])");
  std::mt19937 random(0);
  const auto any_of = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const auto sometimes = [&] { return random() % 4 == 0; };
  int cuts = 0;
  for (int round = 0; round < 300; ++round) {
    Json last = any_of(last_steps);
    const Json normalizer = any_of(normalizers);
    const Json rule = last["prepend_scheme"] == "first" ? Json() : any_of(rules);
    Json json = {{"normalizer", normalizer},
                 {"model", RandomModel(last["type"] == "ByteLevel", random)}};
    if (last["type"].is_null()) last = nullptr;
    json["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", Json::array({rule, last})}};
    json["model"]["ignore_merges"] = sometimes();
    for (const char* content : {"<s>", "e a"}) {
      json["added_tokens"].push_back({{"content", content},
                                      {"lstrip", sometimes()},
                                      {"rstrip", sometimes()},
                                      {"single_word", sometimes()},
                                      {"normalized", sometimes()}});
    }
    const Tokenizer tokenizer = LoadTokenizer({"t.json", json.dump()});
    json.erase("model");
    std::string text;
    while (text.size() < 4000) text += any_of(AwkwardPieces());

    Encoder encoder(tokenizer);
    std::vector<int32_t> whole;
    encoder.Encode(text, whole);
    // The text arrives byte by byte, and is cut as soon as it can be.
    std::vector<int32_t> parts;
    size_t done = 0;
    for (size_t end = 1; end <= text.size(); ++end) {
      const std::string_view buffer = std::string_view(text).substr(done, end - done);
      const size_t cut = tokenizer.LastCut(buffer, std::max<size_t>(buffer.size(), 12) - 12);
      if (cut == 0) continue;
      encoder.Encode(buffer.substr(0, cut), parts, done > 0);
      done += cut;
      ++cuts;
    }
    encoder.Encode(text.substr(done), parts, done > 0);
    ASSERT_TRUE(parts == whole) << "round " << round << ": " << json.dump();
  }
  EXPECT_GT(cuts, 100'000);
}

TEST(LearnMerges, StopsWhenEveryWordIsAToken) {
  const Merges expected = {{"a", "b"}, {"c", "d"}, {"ab", "ab"}};
  EXPECT_EQ(LearnMerges({{"abab", 2}, {"cd", 2}}, 1000), expected);
}

TEST(LearnMerges, AlwaysTakesAMostFrequentPair) {
  WordCounts words;
  ByteTokenizer().Split(
      Prose(1, 3000), [&](std::string_view word) { ++words[std::string(word)]; }, [](int32_t) {});
  const Merges merges = LearnMerges(words, 330);
  EXPECT_EQ(Patched("{}", merges).vocabulary(), 330);

  std::vector<std::pair<std::vector<std::string>, int64_t>> corpus;
  for (const auto& [word, count] : words) {
    corpus.emplace_back(std::vector<std::string>(), count);
    for (const char byte : word) corpus.back().first.emplace_back(1, byte);
  }
  for (const auto& merge : merges) {
    std::map<std::pair<std::string, std::string>, int64_t> counts;
    int64_t most = 0;
    for (auto& [symbols, count] : corpus) {
      for (size_t i = 1; i < symbols.size(); ++i) {
        most = std::max(most, counts[{symbols[i - 1], symbols[i]}] += count);
      }
      for (int64_t i = 1; i < std::ssize(symbols); ++i) {
        if (std::pair(symbols[i - 1], symbols[i]) != merge) continue;
        symbols[i - 1] += symbols[i];
        symbols.erase(symbols.begin() + i);
      }
    }
    ASSERT_EQ(counts[merge], most);
  }
}

}  // namespace
}  // namespace ablate::test
