#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "ablate/run_spec.h"
#include "common/base/digest/digest.h"

namespace ablate {

// A run's identity: the first 16 digits of the digest of Serialize(spec).
std::string RunId(const RunSpec& spec);

// The digest of the two shards and the two tokenizer files in a dataset's folder.
std::string DigestOfDataset(
    const std::filesystem::path& dir,
    const std::function<std::string(const std::filesystem::path&)>& digest_of_file = DigestOfFile);

}  // namespace ablate
