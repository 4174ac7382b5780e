#include "client/data/overlap/excerpt_search.h"

#include <algorithm>

namespace ablate {
namespace {

constexpr size_t kExcerptLetters = 48;
// Their bytes are left out wherever they occur, since a token may end within a character.
constexpr std::string_view kTypographicSigns = "\u2018\u2019\u201C\u201D\u2013\u2014\u2026\u00A0";

// The one that holds the letter at `start`. A text's last excerpt reaches back.
Symbols ExcerptAt(Symbols text, size_t start) {
  const size_t size = std::min(kExcerptLetters, text.size());
  return text.subspan(std::min(start, text.size() - size), size);
}

WindowSet RoomForExcerpts(const std::vector<Symbols>& texts) {
  size_t count = 0;
  for (const Symbols text : texts) count += text.size() / kExcerptLetters + 1;
  return {kExcerptLetters, count, count};
}

}  // namespace

Letters LettersOf(std::string_view text) {
  Letters letters;
  for (const char sign : text) {
    if (kTypographicSigns.find(sign) != std::string_view::npos) continue;
    const int32_t byte = static_cast<uint8_t>(sign);
    const int32_t lower = byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
    if (lower >= 0x80 || (lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9')) {
      letters.push_back(lower);
    }
  }
  return letters;
}

ExcerptSearch::ExcerptSearch(const std::vector<Symbols>& texts,
                             const std::vector<std::string>& bytes_by_id)
    : excerpts_(RoomForExcerpts(texts)) {
  letters_by_id_.reserve(bytes_by_id.size());
  for (const std::string& bytes : bytes_by_id) letters_by_id_.push_back(LettersOf(bytes));
  std::vector<Letters> short_texts;
  for (const Symbols text : texts) {
    if (text.size() < kExcerptLetters) {
      short_texts.emplace_back(text.begin(), text.end());
      continue;
    }
    for (size_t start = 0; start < text.size(); start += kExcerptLetters) {
      excerpts_.Add(ExcerptAt(text, start));
    }
  }
  short_texts_.emplace(kFewestLetters, short_texts);
}

void ExcerptSearch::Pass::Read(Symbols ids) {
  for (const int32_t id : ids) {
    for (const int32_t letter : search_.letters_by_id_[id]) letters_.push_back(letter);
  }
  std::vector<Occurrence> occurrences;
  search_.excerpts_.Find(letters_, occurrences);
  search_.short_texts_->Find(letters_, occurrences);
  for (const Occurrence& occurrence : occurrences) found_.insert(occurrence.fingerprint);
  if (letters_.size() > kExcerptLetters) {
    letters_.erase(letters_.begin(), letters_.end() - kExcerptLetters);
  }
}

size_t ExcerptSearch::LettersFound(Symbols text, const FoundExcerpts& found) {
  size_t letters = 0;
  for (size_t start = 0; start < text.size(); start += kExcerptLetters) {
    if (found.contains(Fingerprint(ExcerptAt(text, start)))) {
      letters += std::min(kExcerptLetters, text.size() - start);
    }
  }
  return letters;
}

}  // namespace ablate
