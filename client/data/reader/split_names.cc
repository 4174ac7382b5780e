#include "client/data/reader/split_names.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/base/strings.h"
#include "common/base/text/file_format.h"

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

constexpr auto kUnitsOfSize = std::to_array<std::string_view>({"k", "m", "b", "mb", "gb"});
// As in "testset" and "trainData".
constexpr auto kJoinedEndings = std::to_array<std::string_view>({"set", "data"});

// One part of a path, such as "c4-validation.00000-of-00008.json.gz".
struct PathPart {
  Split split = Split::kNone;
  std::string other_words;  // Without numbers and the extension.
  std::string folder;       // That it lies in.
  std::string place;        // Those two together.
  bool is_named = true;     // At or below what the user named.
  bool holds_rows = false;  // Or token ids.
  bool is_plain_text = false;
  bool is_vague = false;
  bool needs_train = false;
  bool is_clear = false;  // It gives the split whatever the other names are.
};

bool IsLetterOfWord(char c) { return (c >= 'a' && c <= 'z') || static_cast<uint8_t>(c) >= 0x80; }

void AddWord(std::string_view word, std::vector<std::string>& words) {
  for (const std::string_view ending : kJoinedEndings) {
    if (!word.ends_with(ending)) continue;
    const std::string_view start = word.substr(0, word.size() - ending.size());
    if (std::ranges::count(kSplitWords, start, &SplitWord::word) == 0) continue;
    words.emplace_back(start);
    word = ending;
  }
  if (word != "of" && word != "split") words.emplace_back(word);
}

// Without numbers, of which "100m" is one.
std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words;
  for (size_t start = 0; start < name.size(); ++start) {
    const std::string_view rest = name.substr(start);
    const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, IsLetterOfWord));
    const bool is_unit = start > 0 && name[start - 1] >= '0' && name[start - 1] <= '9' &&
                         std::ranges::count(kUnitsOfSize, word) > 0;
    if (!word.empty() && !is_unit) AddWord(word, words);
    start += word.size();
  }
  return words;
}

PathPart ReadName(const fs::path& folder, const std::string& name) {
  std::vector<std::string> words = WordsOf(name);
  PathPart part;
  const auto* found = std::ranges::find_if(
      kSplitWords, [&](const SplitWord& each) { return std::erase(words, each.word) > 0; });
  for (const std::string& word : words) part.other_words += word + " ";
  part.folder = folder;
  part.place = part.folder + "/" + part.other_words;
  if (found == kSplitWords.end()) return part;
  part.split = found->split;
  part.is_vague = found->is_vague;
  part.needs_train = found->is_vague;
  part.is_clear = words.empty() || name.ends_with("." + std::string(found->word));
  return part;
}

PathPart ReadFileName(const NamedFile& file) {
  const fs::path name = UncompressedName(file.path);
  const std::string extension = name.extension();
  const bool extension_is_split = ReadName({}, extension).split != Split::kNone;
  PathPart part = ReadName(file.path.parent_path(), extension_is_split ? name : name.stem());
  part.is_plain_text = FormatOfName(file.path) == NamedFormat::kText;
  if (file.holds_tokens || IsNamedAsRows(file.path)) {
    part.holds_rows = true;
    part.is_clear = true;
    if (part.other_words.empty()) part.needs_train = false;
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
        if (part.split == Split::kTrain && part.is_clear) {
          Folder& folder = with_training_[part.folder];
          folder.trains_on_rows |= part.holds_rows;
          folder.trains_on_text |= part.is_plain_text;
        }
        if (part.is_named) by_words_[part.other_words].insert(part.split);
      }
    }
    if (by_place_.empty()) return;
    for (const NamedFile& file : files) {
      for (const PathPart& part : PartsOf(file)) {
        const auto found = by_place_.find(part.place);
        if (found != by_place_.end()) found->second.insert(part.split);
        const auto folder = with_training_.find(part.folder);
        if (part.is_plain_text && folder != with_training_.end()) {
          folder->second.lead_of_splits += part.split == Split::kNone ? -1 : 1;
        }
      }
    }
  }

  bool GivesSplit(const PathPart& part) const {
    if (part.split == Split::kNone) return false;
    // A shell turns set/*/*.txt into paths in which the folders train and test are not named.
    if (!part.is_named) return IsHeldOutBesideTraining(part);
    if (LiesAmongSplits(part)) return true;
    const std::set<Split>& anywhere = by_words_.at(part.other_words);
    if (part.needs_train) return anywhere.size() > 1 && anywhere.contains(Split::kTrain);
    return part.is_clear || anywhere.size() > 1 || by_place_.at(part.place).size() > 1;
  }

  bool IsHeldOutBesideTraining(const PathPart& part) const {
    return part.split != Split::kNone && part.split != Split::kTrain &&
           by_place_.at(part.place).contains(Split::kTrain);
  }

 private:
  struct Folder {
    bool trains_on_rows = false;
    bool trains_on_text = false;
    int64_t lead_of_splits = 0;  // Its text files with a split's word, less those without.
  };

  // Unlike Test_cricket.txt, which lies beside Train.txt and many other articles.
  bool LiesAmongSplits(const PathPart& part) const {
    const auto found = with_training_.find(part.folder);
    if (found == with_training_.end()) return false;
    const Folder& folder = found->second;
    return part.holds_rows
               ? folder.trains_on_rows
               : part.is_plain_text && folder.trains_on_text && folder.lead_of_splits > 0;
  }

  std::unordered_map<std::string, std::set<Split>> by_place_;
  std::unordered_map<std::string, std::set<Split>> by_words_;
  std::unordered_map<std::string, Folder> with_training_;
};

Split SplitOf(const NamedFile& file, const Counterparts& counterparts) {
  const std::vector<PathPart> parts = PartsOf(file);
  const auto nearest = std::ranges::find_if(
      parts, [&](const PathPart& part) { return counterparts.GivesSplit(part); });
  if (nearest == parts.end()) return Split::kNone;
  if (nearest->split != Split::kTrain && !nearest->is_vague) return nearest->split;
  // `datasets` calls any single split "train", and SlimPajama both of its others "holdout".
  const auto outer = std::find_if(std::next(nearest), parts.end(), [&](const PathPart& part) {
    return counterparts.IsHeldOutBesideTraining(part);
  });
  return outer == parts.end() ? nearest->split : outer->split;
}

}  // namespace

std::vector<Split> SplitsOf(const std::vector<NamedFile>& files) {
  const Counterparts counterparts(files);
  std::vector<Split> splits;
  splits.reserve(files.size());
  for (const NamedFile& file : files) splits.push_back(SplitOf(file, counterparts));
  return splits;
}

std::vector<bool> LieInSplits(const std::vector<NamedFile>& files) {
  const Counterparts counterparts(files);
  std::vector<bool> inside;
  inside.reserve(files.size());
  for (const NamedFile& file : files) {
    const std::vector<PathPart> parts = PartsOf(file);
    inside.push_back(std::any_of(std::next(parts.begin()), parts.end(), [&](const PathPart& part) {
      return counterparts.GivesSplit(part);
    }));
  }
  return inside;
}

}  // namespace ablate
