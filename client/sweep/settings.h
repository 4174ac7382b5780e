#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/data/pretrained_model.h"
#include "client/sweep/paths.h"
#include "common/base/json.h"
#include "common/base/yaml/node.h"

// The keys of the model, data, train and resources sections, by full name, as in "train.lr".
namespace ablate::sweep {

inline constexpr int64_t kMaxTokens = 1'000'000'000'000'000;
inline constexpr std::string_view kInitFromKey = "model.init_from";

class PretrainedFolders;

struct Setting {
  std::string key;
  Json value;  // Of the type and in the range that the key allows.
  Location where;
  UserPaths paths;             // If the value names files.
  std::vector<Setting> parts;  // If it is a rung of the ladder.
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
  // These settings over an object of values, which count as given at `where`.
  Settings Over(const Json& values, const Location& where) const;

  // From now on, these settings and their copies can open the folder of model.init_from.
  void FindFoldersWith(const PathFinder& paths);
  // Null without that key. Throws BadInput for a folder that runs cannot start from.
  std::shared_ptr<const PretrainedModel> Pretrained() const;

  const Setting* Find(std::string_view key) const { return FindLast({key}); }
  template <typename T>
  std::optional<T> Get(std::string_view key) const {
    const Setting* setting = Find(key);
    return setting ? std::optional(setting->value.get<T>()) : std::nullopt;
  }
  // For a key whose row has its default as a value.
  Json ValueOrDefault(std::string_view key) const;

  // Of several keys that do not fit together, the one that was given last is likeliest at fault.
  const Setting* FindLast(std::initializer_list<std::string_view> keys) const;

 private:
  std::vector<Setting> settings_;
  std::shared_ptr<PretrainedFolders> folders_;
};

}  // namespace ablate::sweep
