#pragma once

#include <string>
#include <string_view>

namespace ablate {

// What SentencePiece's vocabularies have in place of a space.
inline constexpr char32_t kSpaceMark = U'\u2581';
inline constexpr std::string_view kSpaceMarkText = "\u2581";

// Appends `text` with kSpaceMark for each space.
void AppendWithSpaceMarks(std::string_view text, std::string& marked);

// What is done to each stretch of text between added tokens, before it is cut into words.
struct Normalizer {
  bool nfc = false;
  bool marks_spaces = false;
  std::string prefix;

  // The result points into `text` or into `storage`. A text that `continues` gets no prefix.
  std::string_view Apply(std::string_view text, bool continues, std::string& storage) const;
};

}  // namespace ablate
