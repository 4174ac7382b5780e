#pragma once

#include <filesystem>
#include <optional>

#include "common/base/json.h"

// The little that the engine needs of a dataset's tokenizer.
namespace ablate {

// Null if the tokenizer's files name none.
Json EndOfTextId(const std::filesystem::path& dataset_dir);

// The validation shard's targets over the bytes of the text that they were made from. The token
// that joins documents is a target, but no text. Nothing if the tokenizer spells no target.
std::optional<double> ValidationTokensPerByte(const std::filesystem::path& dataset_dir);

}  // namespace ablate
