#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "client/sweep/paths.h"
#include "common/base/table.h"
#include "common/base/yaml/node.h"

// The keys of the model, data, train and resources sections, by full name, as in "train.lr".
namespace ablate::sweep {

inline constexpr int64_t kMaxTokens = 1'000'000'000'000'000;

using Betas = std::array<double, 2>;
// JsonText is for a variant's options.
using SettingValue = std::variant<bool, int64_t, double, std::string, Betas, UserPaths, JsonText>;

struct Setting {
  std::string key;
  SettingValue value;  // Of the type and in the range that the key allows.
  Location where;
};

// The values that one key takes across the grid.
using Axis = std::vector<Setting>;

std::vector<std::string> PresetNames();

// Values for some of the keys, in the order in which they were given.
class Settings {
 public:
  // Replaces whatever overlaps it.
  void Set(Setting setting);
  // These settings over those of the preset that they name, if any.
  Settings WithPreset() const;

  const Setting* Find(std::string_view key) const;
  template <typename T>
  std::optional<T> Get(std::string_view key) const {
    const Setting* setting = Find(key);
    return setting ? std::optional(std::get<T>(setting->value)) : std::nullopt;
  }

  // Of several keys that do not fit together, the place of the one that was given last. One of
  // them must be set.
  const Location& LastOf(std::initializer_list<std::string_view> keys) const;

 private:
  std::vector<Setting> settings_;
};

}  // namespace ablate::sweep
