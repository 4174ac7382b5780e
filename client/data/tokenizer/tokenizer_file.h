#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/data/tokenizer/tokenizer.h"

// Hugging Face's tokenizer.json.
namespace ablate {

inline constexpr std::string_view kEndOfText = "<|endoftext|>";

struct TokenizerFile {
  std::filesystem::path path;  // For messages, and to find the configuration.
  // Without a byte-order mark or carriage returns, and edited if the files beside it change its
  // ids.
  std::string json;
};

// `path` is a tokenizer.json or the folder that holds it. Throws BadInput if it cannot be read.
TokenizerFile ReadTokenizerFile(const std::filesystem::path& path);

// Whether the unknown token of a tokenizer that has one may stand for text that it cannot encode.
// Such text is far too easy to predict, so nothing that is trained on or scored may have it.
enum class UnknownToken { kRefused, kAllowed };

// Throws BadInput for a damaged file, and for a feature that is not supported, by its name.
Tokenizer LoadTokenizer(const TokenizerFile& file, UnknownToken unknown = UnknownToken::kRefused);

// The tokenizer.json for merges of byte strings: kEndOfText is id 0, the bytes follow, and then the
// results of the merges.
using Merges = std::vector<std::pair<std::string, std::string>>;
std::string TokenizerJson(const Merges& merges);

// The `eos_token` of the files beside a tokenizer.json; empty if there is none.
std::string ConfiguredEndOfText(const std::filesystem::path& tokenizer_path);

// The token that joins documents: `configured` unless that is empty, or else one with a well-known
// name. Throws BadInput if the tokenizer has no such token.
std::string ChooseEndOfText(const Tokenizer& tokenizer, const std::filesystem::path& tokenizer_path,
                            const std::string& configured);

// A tokenizer_config.json under which `transformers` takes tokenizer.json as it is. Its text is
// part of every dataset's digest.
std::string TokenizerConfigJson(const std::string& end_of_text);

}  // namespace ablate
