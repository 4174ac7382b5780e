#include "client/sweep/settings.h"

#include <algorithm>
#include <stdexcept>

#include "client/sweep/file_keys.h"

namespace ablate::sweep {
namespace {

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

}  // namespace

std::vector<std::string> PresetNames() {
  std::vector<std::string> names(kPresets.size());
  std::ranges::transform(kPresets, names.begin(), &Preset::name);
  return names;
}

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
