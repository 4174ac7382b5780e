#pragma once

#include <vector>

#include "client/data/reader/split_names.h"

namespace ablate {

// Which files describe a data set and are no part of it: its card, licence, checksums and the like.
// A README among ordinary documents is one more document. `splits` is SplitsOf(files).
std::vector<bool> FindCards(const std::vector<NamedFile>& files, const std::vector<Split>& splits);

}  // namespace ablate
