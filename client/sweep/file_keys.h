#pragma once

#include <string_view>
#include <vector>

#include "ablate/keys.h"
#include "client/sweep/settings.h"

// Every key of a sweep file: those of a spec, and those that only planning reads.
namespace ablate::sweep {

struct KeyUsage {
  // For a value that the key's range does not describe. The setting has its key and place already.
  void (*read)(const Node& node, Setting& setting) = nullptr;
  std::string_view instead_of;   // The key that says the same thing in another way.
  std::string_view before;       // Its place in the manual, if that is not the last.
  bool has_other_forms = false;  // Beside one value in its range, such as a list of them.
};

struct FileKey : Key, KeyUsage {};

// In the order of the manual.
const std::vector<FileKey>& FileKeys();
const FileKey* FindKey(std::string_view name);

// Whether it is in model, data, train or resources, whose keys may also stand under grid.
bool InSettings(std::string_view name);

// Whether two keys are the same, or say one thing in two ways as train.steps and train.tokens do.
bool Overlap(std::string_view a, std::string_view b);

// Throws BadInput for a value that does not suit the key.
Setting ReadSetting(std::string_view name, const Node& node);

// For a key of planning whose row gives its default as a value, and not in words.
Json DefaultOf(std::string_view name);

}  // namespace ablate::sweep
