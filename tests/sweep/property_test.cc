#include <algorithm>
#include <set>

#include "common/base/text/spelling.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using Properties = SweepFixture;

template <typename T>
const T& Pick(const std::vector<T>& choices, std::mt19937& random) {
  return choices[random() % choices.size()];
}

std::string Replace(const std::string& text, char from, const std::string& to) {
  std::string replaced;
  for (const char c : text) replaced += c == from ? to : std::string(1, c);
  return replaced;
}

// Of ASCII text, with a last comment that needs a surrogate pair.
std::string Utf16(const std::string& text, bool big_endian) {
  const std::u16string units =
      u"\uFEFF" + std::u16string(text.begin(), text.end()) + u"\n#\U0001F600";
  std::string bytes;
  for (const char16_t unit : units) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

// One sweep, in a random one of the ways to write it.
std::string Spelling(std::mt19937& random) {
  const std::vector<Strings> parts = {
      {"variants: [rnd_emb_qk, nonapprox]", "variants: RndEmbQK, Non-approximate",
       "variants:\n- RND-EMB-QK\n- 'non approx.'", "variants: [rndembqk, NonApprox, rnd_emb_qk,]"},
      {"placements: quarter", "placements: [25%]", "placements: \"25 %\"", "placements: LAST",
       "placements:\n  - standard: [4]"},
      {"seeds: 2", "seeds: [0, 1]", "seeds: ['1', 0.0]", "seeds: !!int 2", "seeds: >\n  2"},
      {"", "baseline: true", "baseline: Yes", "grid:\n  # train.lr: [1]", "resources: {}"},
      {"model: {hidden: 16, layers: 4, heads: 2, context: 8}",
       "model:\n    hidden: 1.6e1\n    layers: +4\n    heads: &h 2\n    kv_heads: *h\n    context: "
       "8",
       "model.hidden: 16\nmodel: {\"layers\": 4, \"heads\": 2,\n  context: 8, rope_theta: 1M}"},
      {"data: {text: corpus, tokenizer: {train_bpe: 257}}",
       "data:\n  text: [./corpus/]  # prose\n  field: text\n  tokenizer:\n    train_bpe: 257",
       "data: {text: 'corpus/*.txt', tokenizer.train_bpe: 257}"},
      {"train.steps: 1000", "train.steps: 1_000", "train.steps: 1e3", "train.steps: 1K",
       "train.tokens: 128k", "train.tokens: 0.128 M", "train.tokens: 0.000128B"},
      {"train.lr: 1e-3", "train.lr: 0.001", "train.lr: .001", "train.lr: 1.E-03",
       "train.lr: '1e-3'", "train.lr: 0.001_0\t"}};
  Strings lines;
  for (const Strings& part : parts) lines.push_back(Pick(part, random));
  std::ranges::shuffle(lines, random);
  std::string text = Pick<std::string>({"", "---\n", "# A sweep\n\n", "%YAML 1.2\n---\n"}, random) +
                     Join(lines, Pick<std::string>({"\n", "  \n\n"}, random)) +
                     Pick<std::string>({"", "\n", "\n...\n", "\n---\n"}, random);
  text = Replace(text, '\n', Pick<std::string>({"\n", "\r\n", "\r"}, random));
  return Pick<std::string>({text, "\xEF\xBB\xBF" + text, Utf16(text, true), Utf16(text, false)},
                           random);
}

TEST_F(Properties, SpellingNeverChangesTheRuns) {
  const Strings ids = Ids(kSweep, {"variants=rnd_emb_qk,nonapprox", "placements=quarter", "seeds=2",
                                   "train={steps: 1000, lr: 0.001}"});
  ASSERT_EQ(ids.size(), 6);
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    const std::string text = Spelling(random);
    SCOPED_TRACE(testing::PrintToString(text));
    ASSERT_EQ(Ids(text), ids);
  }
}

std::string Mutate(std::string text, std::mt19937& random) {
  static const Strings pieces = {"[",  "]", "{",  "}",  ",", ": ", "- ", "\n",   "\n  ",  "\t",
                                 "\"", "'", "&a", "*a", "!", "? ", "|",  "#",    "---\n", "~",
                                 "-",  "0", "9",  "e9", ".", "%",  "\\", "\xFF", "\x1B",  "<<"};
  for (auto edits = 1 + random() % 3; edits > 0; --edits) {
    const size_t at = random() % text.size();
    const std::string moved = text.substr(random() % text.size(), random() % 30);
    const size_t digit = text.find_first_of("0123456789", at);
    if (digit != std::string::npos && random() % 2 == 0) {
      text.replace(digit, 1, std::to_string(random() % 1000 >> random() % 10));
    } else {
      text.replace(at, random() % 4, random() % 3 == 0 ? moved : Pick(pieces, random));
    }
  }
  return text;
}

// Whatever is typed, the answer is a readable refusal or runs that the coordinator accepts.
TEST_F(Properties, DamagedFilesAreRefusedOrGiveValidRuns) {
  const std::string intact =
      "name: a\nvariants: [mlp, FixedSeqQK]\nplacements:\n  - even\n  - {standard: [1, 4]}\n"
      "seeds: [0, 1]\ngrid:\n  train.lr: [1e-3, 3e-3]\n  train.betas: [[0.9, 0.95]]\n"
      "model: {hidden: 16, layers: 4, heads: 2, kv_heads: 1, context: 8}\n"
      "train: {tokens: 1k, clip: 1}\nresources: {threads: 1}\n";
  int accepted = 0;
  constexpr int kFiles = 1500;
  for (unsigned seed = 0; seed < kFiles; ++seed) {
    std::mt19937 random(seed);
    const std::string text = Mutate(intact, random);
    SCOPED_TRACE(testing::PrintToString(text));
    try {
      std::set<std::string> ids;
      for (const SweepRun& run : Runs(text, {"data={text: corpus, tokenizer: {train_bpe: 257}}"})) {
        ASSERT_TRUE(ids.insert(run.id).second);
        ASSERT_NO_THROW(ParseRunSpec(Serialize(run.spec)));
        ASSERT_NO_THROW(ParseExecution(Serialize(run.execution)));
      }
      ++accepted;
    } catch (const BadInput& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("sweep.yaml:|^--set data"));
      ASSERT_TRUE(IsPrintable(error.what())) << error.what();
    }
  }
  EXPECT_GT(accepted, kFiles / 20);
  EXPECT_LT(accepted, kFiles / 2);
}

TEST_F(Properties, NoTwoRunsOfASeedHaveTheSameLayersAtAnyDepth) {
  for (int layers = 1; layers <= 32; ++layers) {
    std::set<Strings> seen;
    for (const SweepRun& run :
         Runs(kSweep, {"model.layers=" + std::to_string(layers), "variants=mlp,standard,approx",
                       "placements=uniform,even,odd,top,middle,bottom,25%,first,last,bilateral"})) {
      const Strings& mixers = run.spec.model.layer_mixers;
      EXPECT_EQ(std::ssize(mixers), layers);
      EXPECT_GT(std::ranges::count(mixers, run.labels.variant), 0);
      EXPECT_TRUE(seen.insert(mixers).second) << layers << " layers, " << run.labels.placement;
    }
    if (layers >= 8) {
      EXPECT_EQ(seen.size(), 1 + 2 * 10);
    }
  }
}

}  // namespace
}  // namespace ablate::test
