#include <format>

#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct Case {
  std::string input;
  int line = 0;
  std::string cause;
};

class Refusing : public SweepFixture {
 protected:
  // Each input is the start of a file that has no other fault.
  void ExpectRefused(const std::vector<Case>& cases, const std::string& rest = kSweep) {
    for (const auto& [input, line, cause] : cases) {
      EXPECT_THAT(
          Refusal(std::format("{}\n{}", input, rest)),
          AllOf(StartsWith(line > 0 ? std::format("sweep.yaml:{}: ", line) : "sweep.yaml: "),
                HasSubstr(cause)))
          << input.substr(0, 200);
    }
    EXPECT_FALSE(std::filesystem::exists(cache()));
  }

  static std::string Repeat(const std::string& text, int times) {
    std::string repeated;
    for (int i = 0; i < times; ++i) repeated += text;
    return repeated;
  }

  // "[1, 2, ..., count, ]".
  static std::string Numbers(int count) {
    std::string list = "[";
    for (int i = 1; i <= count; ++i) list += std::format("{}, ", i);
    return list + "]";
  }
};

TEST_F(Refusing, ANewerFormatBeforeItsNewKeys) {
  ExpectRefused({{"novel: 1\nformat: 2", 2, "needs a newer ablate"},
                 {"format: 1\nnovel: 1", 2, "unknown key 'novel'"}});
}

TEST_F(Refusing, UnknownKeysWithTheNearestName) {
  ExpectRefused({{"\n\nplacments: even", 3, "did you mean 'placements'?"},
                 {"seed: 3", 1, "did you mean 'seeds'?"},
                 {"lr: 3", 1, "did you mean 'train.lr'?"},
                 {"train.learning_rate: 3", 1, "did you mean 'train.lr'?"},
                 {"train.warm_up: 3", 1, "did you mean 'train.warmup'?"},
                 {"model.num_layers: 3", 1, "did you mean 'layers'?"},
                 {"resources:\n  thraeds: 1", 2, "'resources.thraeds'; did you mean 'threads'?"},
                 {"resources: {zzz: 1}", 1, "the choices are ranks, threads, device"},
                 {"resources: {threads:1}", 1, "a colon and a space"},
                 {"resources: {threads: 1,024}", 1, "a comma ends a value"},
                 {"grid:\n  trian.lr: [1]", 2, "did you mean 'train.lr'?"},
                 {"resources: {priority: 1}", 1, "did you mean 'priority'?"},
                 {"resources: {gpus: 2}", 1, "did you mean 'resources.ranks'?"},
                 {"grid: {seeds: [1]}", 1, "seeds belongs at the top"},
                 {"na\u200bme: x", 1, "'na\\u200bme'"}});
}

TEST_F(Refusing, KeysGivenTwice) {
  ExpectRefused({{"seeds: 1\nseeds: 2", 2, "duplicate key 'seeds'; it is also on line 1"},
                 {"resources:\n  threads: 1\n  'threads': 1", 3, "duplicate key 'threads'"},
                 {"train.batch: 1", 5, "duplicate key 'train.batch'"},
                 {"train.tokens: 1M", 5, "give train.steps or train.tokens"},
                 {"grid: {train.steps: 1, train.tokens: 1}", 1, "not both"}});
}

TEST_F(Refusing, ValuesThatDoNotSuitTheirKey) {
  ExpectRefused({{"seeds: 0", 1, "for one seed write [7]"},
                 {"seeds: [0,\n  -1]", 2, "a seed must be a whole number"},
                 {"seeds: []", 1, "not an empty list"},
                 {"seeds: [18446744073709551616]", 1, "a seed must be"},
                 {"priority: high", 1, "a whole number from -1,000,000 to 1,000,000"},
                 {"priority: -010", 1, "leading zero"},
                 {"resources.ranks: 0", 1, "from 1 to 65,536"},
                 {"resources.memory: 24", 1, "a size such as"},
                 {"resources.memory: 2iB", 1, "a size such as"},
                 {"resources.memory: nanGB", 1, "a size such as"},
                 {"baseline: maybe", 1, "true or false"},
                 {"name: [a]", 1, "name must be text"},
                 {"name:", 1, "not an empty value"},
                 {"name: \"a\\e[2J\"", 1, "not 'a\\u001b[2J'"},
                 {"name: caf\xE9", 1, "not valid UTF-8"},
                 {"name: " + Repeat("x", 201), 1, "at most 200 bytes"},
                 {"resources: 1", 1, "must be a map"},
                 {"train.lr: 0", 1, "train.lr must be above 0"},
                 {"train.lr: nan", 1, "must be a number"},
                 {"train.lr: 1e999", 1, "must be a number"},
                 {"train.lr: no", 1, "must be a number"},
                 {"train.lr: [1e-3, 3e-3]", 1, "for several values, put train.lr under grid"},
                 {"train.warmup: 1.5", 1, "whole number"},
                 {"train.betas: 0.9", 1, "two numbers"},
                 {"train.betas: [0.9, 1]", 1, "below 1"},
                 {"train.precision: fp16", 1, "choices are float32, bf16"},
                 {"model.preset: 17b", 1, "did you mean '1.7b'?"},
                 {"grid:\n  train.lr:\n    - 1\n    - x", 4, "train.lr must be a number"},
                 {"placements: evn", 1, "did you mean 'even'?"},
                 {"placements: [1, 4]", 1, "{standard: [1, 4]}"},
                 {"placements: {mlp: [1]}", 1, "unknown key 'mlp' in a placement"},
                 {"placements: {standard: [0]}", 1, "from 1 to"}});
  ExpectRefused({{"variants: [mlp,\n  non-aprox]", 2, "did you mean 'nonapprox'?"},
                 {"variants: []", 1, "not an empty list"}},
                kSections);
}

TEST_F(Refusing, NumbersThatCouldMeanTwoThings) {
  ExpectRefused({{"train.warmup: 1,000", 1, "1_000"},
                 {"train.warmup: 1.000", 1, "1_000"},
                 {"train.warmup: 010", 1, "leading zero"},
                 {"grid: {train.warmup: [1,000]}", 1, "1_000"},
                 {"train.lr: 0,003", 1, "0.003"},
                 {"model.ffn: 2k", 1, "2000 or 2048"}});
}

TEST_F(Refusing, ValuesThatDoNotFitTogetherAtAnyGridPoint) {
  ExpectRefused({{"model.kv_heads: 3", 3, "kv_heads"},
                 {"grid:\n  model.heads: [2,\n    3]", 3, "hidden (16) over heads (3)"},
                 {"placements: {standard: 4}\ngrid: {model.layers: [4, 3]}", 1, "names layer 4"},
                 {"resources.ranks: 5", 5, "resources.ranks (5) is more than train.batch (4)"},
                 {"resources.ranks: 3\ngrid:\n  train.batch: [4,\n    2]", 4, "train.batch (2)"},
                 {"grid: {train.tokens: 1000T}", 1, "pass the limit"},
                 {"grid: {data.text: [corpus,\n  absent]}", 2, "absent"},
                 {"grid: {data.tokenizer: absent.json}", 1, "absent.json cannot be found"},
                 {"data.fixed_text: corpus", 1, "must name a file"}});
}

TEST_F(Refusing, MissingKeys) {
  const std::string model = "variants: mlp\nmodel: {preset: 70m}\n";
  ExpectRefused({{"# nothing", 1, "the file is empty"},
                 {"- a", 1, "must be a map"},
                 {kSections, 0, "variants is missing"},
                 {"variants: mlp", 0, "model.hidden is missing"},
                 {"variants: mlp\nmodel: {hidden: 8, layers: 1, heads: 1}", 0, "train.steps is"},
                 {model, 0, "data.text is missing"},
                 {model + "data.text: corpus", 0, "data.tokenizer is missing"}},
                "");
}

TEST_F(Refusing, BrokenYaml) {
  ExpectRefused({{"seeds: [1, 2", 1, "a [ is never closed"},
                 {"\nresources: {threads: 1", 2, "a { is never closed"},
                 {"```yaml", 1, "nothing can start with '`'"},
                 {"resources:\n\tthreads: 1", 2, "indented with a tab"},
                 {"name: a: b", 1, "a colon is out of place"},
                 {"name: *.txt", 1, "starts with * in quotes"},
                 {"name: !include x", 1, "the tag '!include'"},
                 {"name: x\n---", 3, "a second YAML document"},
                 {"name: x\n\x04", 2, "control character"},
                 {",", 1, "not valid YAML"},
                 {"[a]: b", 1, "a key must be a name"}});
  ExpectRefused(
      {{kSweep + "name: \"x\nseeds: 3", 6, "never closed"}, {"\xFF\xFEx\x01", 1, "UTF-16"}}, "");
}

TEST_F(Refusing, InputPastTheLimits) {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 10; ++i) {
    laughs += std::format("a{0}: &a{0} [{1}]\n", i, Repeat(std::format("*a{}, ", i - 1), 10));
  }
  std::string axes = "grid:\n";
  for (const char* key : {"lr", "steps", "batch", "warmup", "clip", "weight_decay"}) {
    axes += std::format("  train.{}: {}\n", key, Numbers(2048));
  }
  ExpectRefused({{Repeat("#", 1 << 20), 0, "larger than the limit"},
                 {"seeds: " + Repeat("[", 100'000), 1, "nested past the limit of 16"},
                 {"seeds:\n" + Repeat("- ", 100'000), 2, "nested past the limit of 16"},
                 {laughs, 5, "aliases expand past the limit"},
                 {"seeds: &a [*a]", 1, "inside the value that it names"},
                 {"seeds: 1B", 1, "from 1 to 100,000"},
                 {"seeds: 50_001", 0, "limit of 100,000 runs"},
                 {axes, 0, "limit of 100,000 runs"},
                 {"seeds: 50k\ngrid: {model.layers: 1024}", 0, "limit of 20,000,000"}});
}

TEST_F(Refusing, OptionsByName) {
  EXPECT_THAT(Refusal(kSweep, {"name=caf\xE9"}), StartsWith("--set name=caf\\xe9: name must be"));
  for (const auto& [option, cause] :
       std::vector<std::pair<std::string, std::string>>{{"train.lr", "KEY=VALUE"},
                                                        {"train.lr=", "KEY=VALUE"},
                                                        {"train.lrr=1", "did you mean 'lr'?"},
                                                        {"train.lr=fast", "must be a number"},
                                                        {"seeds=[1", "not valid YAML"},
                                                        {"model.heads=3", "over heads (3)"},
                                                        {"model.hidden=18", "over heads (2)"},
                                                        {"data.text=absent", "absent"}}) {
    EXPECT_THAT(Refusal(kSweep, {option}),
                AllOf(StartsWith("--set " + option + ": "), HasSubstr(cause)));
  }
}

TEST_F(Refusing, TextThatIsTooShort) {
  EXPECT_THAT(Refusal(kSweep, {"model.context=100000"}),
              AllOf(StartsWith("sweep.yaml:3: the training text has"), HasSubstr("takes 100,001")));
  Write("tiny.txt", "abcde");
  EXPECT_THAT(Refusal(kSweep, {"data.text=tiny.txt", "model.context=1"}),
              HasSubstr("too few to train on"));
  Write("short.txt", "abc");
  EXPECT_THAT(Refusal("data.fixed_text: short.txt\nvariants: fixed_seq_qk\n" + kSections),
              AllOf(StartsWith("sweep.yaml:1: "), HasSubstr("short.txt")));
}

}  // namespace
}  // namespace ablate::test
