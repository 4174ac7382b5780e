#include "client/sweep/settings.h"

#include <algorithm>
#include <array>

#include "client/sweep/file_keys.h"
#include "client/sweep/pretrained.h"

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
      *std::ranges::find(kPresets, name->value.get<std::string>(), &Preset::name);
  const Json values = {{"model.hidden", preset.hidden},
                       {"model.ffn", preset.ffn},
                       {"model.layers", preset.layers},
                       {"model.heads", preset.heads},
                       {"model.qk_norm", preset.qk_norm},
                       {"train.tokens", preset.tokens},
                       {"train.batch", 256},
                       {"train.lr", preset.lr},
                       {"train.warmup", 2000},
                       {"train.precision", "bf16"}};
  return Over(values, name->where);
}

Settings Settings::Over(const Json& values, const Location& where) const {
  Settings merged;
  merged.folders_ = folders_;
  for (const auto& [key, value] : values.items()) merged.Set({key, value, where});
  for (const Setting& setting : settings_) merged.Set(setting);
  return merged;
}

void Settings::FindFoldersWith(const PathFinder& paths) {
  folders_ = std::make_shared<PretrainedFolders>(paths);
}

std::shared_ptr<const PretrainedModel> Settings::Pretrained() const {
  const Setting* folder = Find(kInitFromKey);
  return folder == nullptr ? nullptr : folders_->Open(*folder);
}

Json Settings::ValueOrDefault(std::string_view key) const {
  const Setting* setting = Find(key);
  return setting != nullptr ? setting->value : DefaultOf(key);
}

const Setting* Settings::FindLast(std::initializer_list<std::string_view> keys) const {
  const auto found = std::find_if(settings_.rbegin(), settings_.rend(), [&](const Setting& given) {
    return std::ranges::count(keys, given.key) > 0;
  });
  return found == settings_.rend() ? nullptr : &*found;
}

}  // namespace ablate::sweep
