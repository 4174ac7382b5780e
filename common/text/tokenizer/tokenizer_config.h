#pragma once

#include <filesystem>
#include <string>

#include "ablate/json.h"

// The files beside a tokenizer.json, as `AutoTokenizer` of transformers 5 reads them:
// tokenizer_config.json, special_tokens_map.json and added_tokens.json. These functions throw
// BadInput for a damaged file.
namespace ablate {

// Edits the content of the tokenizer.json at `tokenizer_path` so that it gives AutoTokenizer's ids
// without those files. Returns false if it did so already.
bool FoldInConfiguration(const std::filesystem::path& tokenizer_path, Json& tokenizer);

// The token that they name under a key such as "bos_token"; empty if there is none.
std::string ConfiguredToken(const std::filesystem::path& tokenizer_path, const std::string& key);

// Makes AutoTokenizer take the tokenizer.json in a copy of a run's model folder as it is, with and
// without `trust_remote_code`.
void AdaptToTransformers(const std::filesystem::path& model_dir);

}  // namespace ablate
