#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/sweep/notes.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// A sweep file as one flat list, in the order written, with sections opened up into full keys:
// "seeds", "train.lr", "grid.train.lr", "arms.muon.train.lr". Every key is valid, but for the names
// in an option's, and no two overlap; the values are not yet checked. Throws BadInput.
std::vector<Entry> ReadAssignments(const std::filesystem::path& file);

// Adds --set options to such a list. Each replaces what the list says about its key, a grid axis
// and tuning included, but not what an arm says. Throws BadInput.
void Override(const std::vector<std::string>& overrides, std::vector<Entry>& entries, Notes& notes);

}  // namespace ablate::sweep
