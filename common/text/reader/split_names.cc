#include "common/text/reader/split_names.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/text/reader/file_format.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

struct SplitWord {
  std::string_view word;
  Split split;
  bool is_vague = false;  // It counts only beside a training split.
};

// The first that a name has decides.
constexpr auto kSplitWords = std::to_array<SplitWord>({
    {"train", Split::kTrain},
    {"val", Split::kValidation},
    {"valid", Split::kValidation},
    {"validation", Split::kValidation},
    {"test", Split::kTest},
    {"training", Split::kTrain},
    {"dev", Split::kValidation, true},
    {"testing", Split::kTest, true},
    {"eval", Split::kTest, true},
    {"evaluation", Split::kTest, true},
    {"holdout", Split::kTest, true},
    {"heldout", Split::kTest, true},
});

// One part of a path, such as "c4-validation.00000-of-00008.json.gz".
struct PathPart {
  Split split = Split::kNone;
  std::string other_words;  // Without numbers and the extension.
  std::string place;        // Those, after the folder that it lies in.
  bool is_named = true;     // At or below what the user named.
  bool needs_train = false;
  bool is_clear = false;  // It gives the split whatever the other names are.
};

std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char c : name) {
    if ((c >= 'a' && c <= 'z') || static_cast<uint8_t>(c) >= 0x80) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  std::erase_if(words, [](const auto& word) { return word == "of" || word == "split"; });
  std::erase(words, "");
  return words;
}

PathPart ReadName(const fs::path& folder, const std::string& name) {
  std::vector<std::string> words = WordsOf(name);
  PathPart part;
  const auto* found = std::ranges::find_if(
      kSplitWords, [&](const SplitWord& each) { return std::erase(words, each.word) > 0; });
  for (const std::string& word : words) part.other_words += word + " ";
  part.place = folder.native() + "/" + part.other_words;
  if (found == kSplitWords.end()) return part;
  part.split = found->split;
  part.needs_train = found->is_vague;
  part.is_clear = words.empty() || name.ends_with("." + std::string(found->word));
  return part;
}

PathPart ReadFileName(const NamedFile& file) {
  const fs::path name =
      LowerCase(HasCompressedName(file.path) ? file.path.stem() : file.path.filename());
  const std::string extension = name.extension();
  const bool extension_is_split = ReadName({}, extension).split != Split::kNone;
  PathPart part = ReadName(file.path.parent_path(), extension_is_split ? name : name.stem());
  if (file.holds_tokens || IsNamedAsRows(file.path)) {
    part.is_clear = true;
  } else if (!extension_is_split && FormatOfName(file.path) == NamedFormat::kUnknown &&
             !WordsOf(extension).empty() && extension != ".raw" && extension != ".tokens") {
    part.needs_train = true;  // Such as validation.rst, a page of a manual.
  }
  return part;
}

// From the file up.
std::vector<PathPart> PartsOf(const NamedFile& file) {
  std::vector<PathPart> parts = {ReadFileName(file)};
  ptrdiff_t index = std::distance(file.path.begin(), file.path.end()) - 1;
  for (fs::path folder = file.path.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    parts.push_back(ReadName(folder.parent_path(), LowerCase(folder.filename())));
    parts.back().is_named = --index >= file.parts_above;
  }
  return parts;
}

// Which names differ in their split's word alone.
class Counterparts {
 public:
  explicit Counterparts(const std::vector<NamedFile>& files) {
    for (const NamedFile& file : files) {
      for (const PathPart& part : PartsOf(file)) {
        if (part.split == Split::kNone) continue;
        by_place_[part.place].insert(part.split);
        if (part.is_named) by_words_[part.other_words].insert(part.split);
      }
    }
    if (by_place_.empty()) return;
    for (const NamedFile& file : files) {
      for (const PathPart& part : PartsOf(file)) {
        const auto found = by_place_.find(part.place);
        if (found != by_place_.end()) found->second.insert(part.split);
      }
    }
  }

  bool GivesSplit(const PathPart& part) const {
    if (part.split == Split::kNone) return false;
    const std::set<Split>& beside = by_place_.at(part.place);
    // A shell turns set/*/*.txt into paths in which the folders train and test are not named.
    if (!part.is_named) return part.split != Split::kTrain && beside.contains(Split::kTrain);
    const std::set<Split>& anywhere = by_words_.at(part.other_words);
    if (part.needs_train) return anywhere.size() > 1 && anywhere.contains(Split::kTrain);
    return part.is_clear || anywhere.size() > 1 || beside.size() > 1;
  }

 private:
  std::unordered_map<std::string, std::set<Split>> by_place_;
  std::unordered_map<std::string, std::set<Split>> by_words_;
};

}  // namespace

std::vector<Split> SplitsOf(const std::vector<NamedFile>& files) {
  const Counterparts counterparts(files);
  std::vector<Split> splits;
  splits.reserve(files.size());
  for (const NamedFile& file : files) {
    const std::vector<PathPart> parts = PartsOf(file);
    const auto nearest = std::ranges::find_if(
        parts, [&](const PathPart& part) { return counterparts.GivesSplit(part); });
    splits.push_back(nearest == parts.end() ? Split::kNone : nearest->split);
  }
  return splits;
}

}  // namespace ablate
