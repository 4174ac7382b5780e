#include "client/sweep/settings.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "client/data/hub/catalog.h"
#include "client/data/tokenizer/bpe_trainer.h"
#include "client/sweep/placement.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

using Reader = SettingValue (*)(const Node& node, std::string_view key);

template <int64_t kLow, int64_t kHigh>
SettingValue Count(const Node& node, std::string_view key) {
  return ReadCount(node, key, kLow, kHigh);
}

template <int64_t kLow, int64_t kHigh>
SettingValue Size(const Node& node, std::string_view key) {
  return ReadSize(node, key, kLow, kHigh);
}

SettingValue Flag(const Node& node, std::string_view key) { return ReadFlag(node, key); }
SettingValue ByteSize(const Node& node, std::string_view key) { return ReadBytes(node, key); }
SettingValue Text(const Node& node, std::string_view key) { return ReadText(node, key); }

SettingValue Positive(const Node& node, std::string_view key) {
  const double number = ReadReal(node, key);
  if (number <= 0) FailExpected(node, key, "above 0");
  return number;
}

SettingValue NotNegative(const Node& node, std::string_view key) {
  const double number = ReadReal(node, key);
  if (number < 0) FailExpected(node, key, "0 or more");
  return number;
}

SettingValue BetaPair(const Node& node, std::string_view key) {
  if (node.items.size() != 2) FailExpected(node, key, "two numbers, as in [0.9, 0.95]");
  Betas betas{};
  for (size_t i = 0; i < betas.size(); ++i) {
    betas[i] = ReadReal(node.items[i], key);
    if (betas[i] < 0 || betas[i] >= 1) FailExpected(node.items[i], key, "at least 0 and below 1");
  }
  return betas;
}

SettingValue Paths(const Node& node, std::string_view key) {
  UserPaths paths;
  for (const Node& item : ReadList(node, key)) paths.push_back({ReadText(item, key), item.where});
  return paths;
}

SettingValue Path(const Node& node, std::string_view key) {
  return UserPaths{{ReadText(node, key), node.where}};
}

constexpr Reader kVocabularySize = Size<kSmallestVocabulary, 1 << 20>;

// A public tokenizer's name, a path, or the size of a vocabulary to learn.
SettingValue Tokenizer(const Node& node, std::string_view key) {
  if (node.is_scalar()) {
    for (const std::string& name : hub::NamesOf(hub::Kind::kTokenizer)) {
      if (node.text.find_first_of("/.") == node.text.npos && Fold(node.text) == name) return name;
    }
    return Path(node, key);
  }
  for (const Entry& entry : node.entries) {
    if (entry.key != "train_bpe") {
      entry.where.Fail(
          std::format("unknown key {} under {}; did you mean 'train_bpe'?", Quote(entry.key), key));
    }
  }
  if (node.entries.empty()) FailExpected(node, key, "a tokenizer.json or {train_bpe: 2048}");
  return kVocabularySize(node.entries.front().value, "data.tokenizer.train_bpe");
}

// Each choice is its main name and then its aliases.
std::string Choose(const Node& node, std::string_view key,
                   const std::vector<std::vector<std::string>>& choices) {
  const std::string folded = Fold(ReadText(node, key));
  std::vector<std::string> names;
  for (const std::vector<std::string>& spellings : choices) {
    if (std::ranges::count(spellings, folded) > 0) return spellings.front();
    names.push_back(spellings.front());
  }
  node.where.Fail(UnknownName(key, node.text, Nearest(node.text, names), names));
}

SettingValue Precision(const Node& node, std::string_view key) {
  return Choose(node, key, {{"float32", "fp32", "f32"}, {"bf16", "bfloat16"}});
}

SettingValue Device(const Node& node, std::string_view key) {
  return Choose(node, key, {{"auto"}, {"cpu"}, {"cuda", "gpu"}});
}

SettingValue Corpus(const Node& node, std::string_view key) {
  std::vector<std::vector<std::string>> choices;
  for (const std::string& name : hub::NamesOf(hub::Kind::kCorpus)) {
    choices.push_back({name, Fold(name)});
  }
  return Choose(node, key, choices);
}

struct Preset {
  std::string_view name;
  int64_t hidden, ffn, layers, heads;
  bool qk_norm = false;
  double lr = 4e-4;
  int64_t tokens = 15'000'000'000;
};

constexpr std::array<Preset, 4> kPresets = {{
    {"70m", 512, 2048, 6, 8},
    {"160m", 768, 3072, 12, 12},
    {"500m", 896, 4864, 24, 14},
    {"1.7b", 2048, 6144, 28, 16, true, 3e-4, 45'000'000'000},
}};

SettingValue PresetName(const Node& node, std::string_view key) {
  std::vector<std::vector<std::string>> choices;
  choices.reserve(kPresets.size());
  for (const Preset& preset : kPresets) choices.push_back({std::string(preset.name)});
  return Choose(node, key, choices);
}

struct Key {
  std::string_view name;
  Reader read;
  bool decides_result = true;
};

constexpr auto kKeys = std::to_array<Key>({
    {"model.preset", PresetName},
    {"model.hidden", Size<2, 1 << 16>},
    {"model.ffn", Size<1, 1 << 20>},
    {"model.layers", Size<1, kMaxLayers>},
    {"model.heads", Size<1, 1 << 15>},
    {"model.kv_heads", Size<1, 1 << 15>},
    {"model.context", Size<1, 1 << 20>},
    {"model.qk_norm", Flag},
    {"model.tie_embeddings", Flag},
    {"model.rope_theta", Positive},
    {"data.text", Paths},
    {"data.source", Corpus},
    {"data.source_tokens", Count<1, kMaxTokens>},
    {"data.dataset", Path},
    {"data.field", Text},
    {"data.skip_bad", Flag},
    {"data.tokenizer", Tokenizer},
    {"data.tokenizer.train_bpe", kVocabularySize},
    {"data.validation_tokens", Count<2, kMaxTokens>},
    {"data.fixed_text", Path},
    {"train.steps", Count<1, kMaxSteps>},
    {"train.tokens", Count<1, kMaxTokens>},
    {"train.batch", Size<1, 1 << 20>},
    {"train.lr", Positive},
    {"train.warmup", Count<0, kMaxSteps>},
    {"train.betas", BetaPair},
    {"train.weight_decay", NotNegative},
    {"train.clip", NotNegative},
    {"train.precision", Precision},
    {"train.micro_batch", Size<1, 1 << 20>, false},
    {"train.recompute", Flag, false},
    {"train.checkpoint_every", Count<1, kMaxSteps>, false},
    {"resources.ranks", Size<1, 1 << 16>, false},
    {"resources.threads", Size<1, 1 << 12>, false},
    {"resources.device", Device, false},
    {"resources.memory", ByteSize, false},
});

const Key& KeyNamed(std::string_view name) {
  const auto found = std::ranges::find(kKeys, name, &Key::name);
  if (found == kKeys.end()) throw std::logic_error(std::format("{} is no setting", name));
  return *found;
}

std::string_view Topic(std::string_view key) {
  if (key == "train.tokens") return "train.steps";
  if (key == "data.tokenizer.train_bpe") return "data.tokenizer";
  if (key == "data.source" || key == "data.dataset") return "data.text";
  return key;
}

}  // namespace

const std::vector<std::string>& SettingKeys() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all(kKeys.size());
    std::ranges::transform(kKeys, all.begin(), &Key::name);
    return all;
  }();
  return names;
}

Setting ReadSetting(std::string_view key, const Node& node) {
  const Key& known = KeyNamed(key);
  if (node.items.size() > 1 && known.read != Paths && known.read != BetaPair &&
      known.decides_result) {
    FailExpected(node, key, "one value", std::format("for several values, put {} under grid", key));
  }
  return {std::string(key), known.read(node, key), node.where};
}

bool DecidesResult(std::string_view key) { return KeyNamed(key).decides_result; }

bool Overlap(std::string_view a, std::string_view b) { return Topic(a) == Topic(b); }

void Settings::Set(Setting setting) {
  std::erase_if(settings_, [&](const Setting& old) { return Overlap(old.key, setting.key); });
  settings_.push_back(std::move(setting));
}

Settings Settings::WithPreset() const {
  const Setting* name = Find("model.preset");
  if (name == nullptr) return *this;
  const Preset& preset =
      *std::ranges::find(kPresets, std::get<std::string>(name->value), &Preset::name);
  Settings merged;
  const auto set = [&](const char* key, SettingValue value) {
    merged.settings_.push_back({key, std::move(value), name->where});
  };
  set("model.hidden", preset.hidden);
  set("model.ffn", preset.ffn);
  set("model.layers", preset.layers);
  set("model.heads", preset.heads);
  set("model.qk_norm", preset.qk_norm);
  set("train.tokens", preset.tokens);
  set("train.batch", int64_t{256});
  set("train.lr", preset.lr);
  set("train.warmup", int64_t{2000});
  set("train.precision", std::string("bf16"));
  for (const Setting& setting : settings_) merged.Set(setting);
  return merged;
}

const Setting* Settings::Find(std::string_view key) const {
  const auto found = std::ranges::find(settings_, key, &Setting::key);
  return found == settings_.end() ? nullptr : &*found;
}

const Location& Settings::LastOf(std::initializer_list<std::string_view> keys) const {
  const auto found = std::find_if(settings_.rbegin(), settings_.rend(), [&](const Setting& given) {
    return std::ranges::count(keys, given.key) > 0;
  });
  if (found == settings_.rend()) throw std::logic_error("none of the keys is set");
  return found->where;
}

}  // namespace ablate::sweep
