#include "worker/engine/storage/token_text.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ablate/token_shard.h"

namespace ablate {
namespace {

// How a vocabulary of bytes, and one of characters, spell a space.
constexpr std::string_view kSpaceByte = "\u0120";
constexpr std::string_view kSpaceMark = "\u2581";

struct TokenText {
  int64_t bytes = 0;
  bool starts_with_space = false;
};

// Of a normalizer or a pre-tokenizer, which may be a Sequence. Null if it has none of that type.
Json StepOfType(const Json& step, std::string_view type) {
  if (!step.is_structured()) return {};
  if (step.is_object() && step.value("type", Json()) == Json(type)) return step;
  for (const Json& inner : step) {
    if (Json found = StepOfType(inner, type); !found.is_null()) return found;
  }
  return {};
}

// Whether each document's tokens start with a space that its text lacks.
bool AddsLeadingSpace(const Json& tokenizer) {
  const Json steps = tokenizer.value("pre_tokenizer", Json());
  Json bytes = StepOfType(steps, "ByteLevel");
  Json marks = StepOfType(steps, "Metaspace");
  return !StepOfType(tokenizer.value("normalizer", Json()), "Prepend").is_null() ||
         bytes["add_prefix_space"] == true ||
         (!marks.is_null() && marks["prepend_scheme"] != "never" &&
          marks["add_prefix_space"] != false);
}

// Each character stands for one byte.
TokenText TextOfBytes(std::string_view token) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  return {std::ranges::count_if(token, starts_character), token.starts_with(kSpaceByte)};
}

TokenText TextOfCharacters(std::string_view token) {
  if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>')) return {1};
  TokenText text{std::ssize(token), token.starts_with(kSpaceMark)};
  for (size_t at = 0; (at = token.find(kSpaceMark, at)) != token.npos; ++at)
    text.bytes -= std::ssize(kSpaceMark) - 1;
  return text;
}

std::unordered_map<int64_t, TokenText> TextsById(const Json& tokenizer) {
  const bool of_bytes =
      !StepOfType(tokenizer.value("pre_tokenizer", Json()), "ByteLevel").is_null();
  const Json vocabulary = tokenizer.value("/model/vocab"_json_pointer, Json::object());
  std::unordered_map<int64_t, TokenText> texts;
  for (const auto& [token, id] : vocabulary.items())
    texts[id.get<int64_t>()] = of_bytes ? TextOfBytes(token) : TextOfCharacters(token);
  for (const Json& added : tokenizer.value("added_tokens", Json())) {
    const std::string content = added.at("content");
    texts[added.at("id").get<int64_t>()] =
        of_bytes ? TokenText{std::ssize(content)} : TextOfCharacters(content);
  }
  return texts;
}

}  // namespace

Json EndOfTextId(const std::filesystem::path& dataset_dir) {
  const Json token = ReadJsonFile(dataset_dir / kTokenizerConfigFile).value("eos_token", Json());
  const Json tokenizer = ReadJsonFile(dataset_dir / kTokenizerFile);
  for (const Json& added : tokenizer.value("added_tokens", Json())) {
    if (added.at("content") == token) return added.at("id");
  }
  const Json vocabulary = tokenizer.value("model", Json::object()).value("vocab", Json::object());
  return token.is_string() ? vocabulary.value(token.get<std::string>(), Json()) : Json();
}

std::optional<double> ValidationTokensPerByte(const std::filesystem::path& dataset_dir) {
  const Json tokenizer = ReadJsonFile(dataset_dir / kTokenizerFile);
  const Json end_id = EndOfTextId(dataset_dir);
  const int64_t end_of_text = end_id.is_null() ? -1 : end_id.get<int64_t>();
  const bool adds_space = AddsLeadingSpace(tokenizer);
  std::unordered_map<int64_t, TokenText> texts = TextsById(tokenizer);
  texts.erase(end_of_text);

  constexpr int64_t kBlock = 1 << 16;
  const TokenShard shard(dataset_dir / kValidationShard);
  int64_t bytes = 0;
  for (int64_t start = 0; start + 1 < shard.size(); start += kBlock) {
    std::vector<int64_t> ids(std::min(kBlock + 1, shard.size() - start));
    shard.Read(start, ids);
    for (size_t i = 1; i < ids.size(); ++i) {
      const TokenText& text = texts[ids[i]];
      bytes +=
          text.bytes - (adds_space && text.starts_with_space && ids[i - 1] == end_of_text ? 1 : 0);
    }
  }
  if (bytes == 0) return std::nullopt;
  return static_cast<double>(shard.size() - 1) / static_cast<double>(bytes);
}

}  // namespace ablate
