#pragma once

#include <filesystem>
#include <string>

// The files beside a tokenizer.json, as `AutoTokenizer` of transformers 5 reads them:
// tokenizer_config.json, special_tokens_map.json and added_tokens.json. These functions throw
// BadInput for a damaged file.
namespace ablate {

// Edits the text of the tokenizer.json at `tokenizer_path` so that it gives AutoTokenizer's ids
// without those files. If it does so already it stays as it is, since it is part of a dataset's
// digest.
void FoldInConfiguration(const std::filesystem::path& tokenizer_path, std::string& json);

// The token that they name under a key such as "bos_token"; empty if there is none.
std::string ConfiguredToken(const std::filesystem::path& tokenizer_path, const std::string& key);

// Makes AutoTokenizer take the tokenizer.json in a copy of a run's model folder as it is, with and
// without `trust_remote_code`.
void AdaptToTransformers(const std::filesystem::path& model_dir);

}  // namespace ablate
