#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/sweep/record.h"

namespace ablate {

// Puts the variants, the tokenizers and the tasks' templates into a bundle's folder, and with
// `with_data` all else that the sweep names. Returns the path that the bundle's sweep has for each
// of the record's inputs: a relative one, or the original. `source` is resolved, and `stored` are
// the sweep's files.
std::vector<std::string> PlaceInputs(const Source& source, const sweep::SweepRecord& record,
                                     const std::map<std::string, std::string>& stored,
                                     bool with_data, const std::filesystem::path& root);

}  // namespace ablate
