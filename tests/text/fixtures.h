#pragma once

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/error.h"

namespace ablate::test {

inline auto IsRefused(const std::string& message) {
  return testing::ThrowsMessage<BadInput>(testing::HasSubstr(message));
}

// Each byte's id is its value plus one.
inline Tokenizer ByteTokenizer() { return LoadTokenizer({"bytes.json", TokenizerJson({})}); }

inline std::vector<int32_t> Encode(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<int32_t> ids;
  Encoder(tokenizer).Encode(text, ids);
  return ids;
}

// Lines of made-up words, with characters of every length in UTF-8.
inline std::string Prose(unsigned seed, size_t bytes) {
  const std::vector<std::string> parts = {"an", "e", "the", "ing", "é", "中", "😀",
                                          "7",  " ", " ",   "  ",  ".", "\n"};
  std::mt19937 random(seed);
  std::string text;
  while (text.size() < bytes) text += parts[random() % parts.size()];
  return text;
}

inline std::string Replace(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace ablate::test
