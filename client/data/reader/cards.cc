#include "client/data/reader/cards.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>

#include "common/base/strings.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFrontMatterBytes = 4096;

// Those of Hugging Face's libraries and of Spark.
constexpr auto kMetadataNames = std::to_array<std::string_view>(
    {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "metadata.csv",
     "metadata.jsonl", "metadata.parquet", "_success", "_metadata", "_common_metadata"});
constexpr auto kCardStems = std::to_array<std::string_view>(
    {"readme", "license", "licence", "copying", "notice", "citation", "changelog", "datasheet",
     "dataset_card", "croissant", "metadata", "meta", "manifest", "checksums", "md5sum", "md5sums",
     "sha256sum", "sha256sums"});
constexpr auto kChecksumExtensions = std::to_array<std::string_view>({".md5", ".sha256", ".crc"});
// A data set has a script or two that made it, but a corpus of code consists of such files.
constexpr auto kScriptExtensions = std::to_array<std::string_view>({".py", ".sh", ".yaml", ".yml"});
constexpr auto kCardKeys = std::to_array<std::string_view>(
    {"\nlicense:", "\nconfigs:", "\ndataset_info:", "\npretty_name:", "\nsize_categories:",
     "\ntask_categories:", "\nlanguage:"});

bool HasCardsFrontMatter(const fs::path& file) {
  const std::string head = FirstBytes(file, kFrontMatterBytes);
  return head.starts_with("---") && std::ranges::any_of(kCardKeys, [&](std::string_view key) {
           return head.find(key) != std::string::npos;
         });
}

bool IsSurelyCard(const fs::path& file) {
  const std::string name = LowerCase(file.filename());
  // `datasets` leaves the results of `map` beside the rows that it saved.
  if (name == "state.json" || (name.starts_with("cache-") && name.ends_with(".arrow"))) {
    std::error_code ignored;
    return fs::exists(file.parent_path() / "dataset_info.json", ignored);
  }
  return std::ranges::count(kMetadataNames, name) > 0 ||
         (name == "readme.md" && HasCardsFrontMatter(file));
}

bool IsNamedAsCard(const fs::path& file) {
  return (std::ranges::count(kCardStems, LowerCase(file.stem())) > 0 && !IsNamedAsRows(file)) ||
         std::ranges::count(kChecksumExtensions, file.extension().native()) > 0;
}

bool MayBeCard(const fs::path& file) {
  return IsNamedAsCard(file) ||
         std::ranges::count(kScriptExtensions, file.extension().native()) > 0;
}

// Unlike a schema or settings, which are one indented object.
bool IsJsonOfRows(const fs::path& file) {
  if (FormatOfName(file) != NamedFormat::kJson) return false;
  const std::string head = FirstBytes(file, 2);
  return head.starts_with('[') || head == "{\"";
}

// The bytes of some kind of file below a folder, less all its other bytes.
struct Leads {
  int64_t of_rows = 0;
  int64_t of_rows_and_splits = 0;
};

}  // namespace

std::vector<bool> FindCards(const std::vector<NamedFile>& files, const std::vector<Split>& splits) {
  std::unordered_map<std::string, Leads> leads;  // For each folder that may have a card.
  std::vector<bool> cards;
  cards.reserve(files.size());
  for (const NamedFile& file : files) {
    cards.push_back(IsSurelyCard(file.path));
    if (MayBeCard(file.path)) leads[file.path.parent_path()] = {};
  }
  bool has_data = false;
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path& file = files[i].path;
    if (cards[i] || IsNamedAsCard(file)) continue;
    has_data = true;
    if (leads.empty()) break;
    std::error_code is_no_file;
    const auto bytes = static_cast<int64_t>(fs::file_size(file, is_no_file));
    if (is_no_file) continue;
    const bool is_rows = IsNamedAsRows(file) || IsJsonOfRows(file);
    const bool is_split = !MayBeCard(file) && splits[i] != Split::kNone;
    for (fs::path folder = file; folder.has_relative_path();) {
      folder = folder.parent_path();
      const auto found = leads.find(folder);
      if (found == leads.end()) continue;
      found->second.of_rows += is_rows ? bytes : -bytes;
      found->second.of_rows_and_splits += is_rows || is_split ? bytes : -bytes;
    }
  }
  // Within a split's folder every file is of that split, so only rows mark a data set there.
  const std::vector<bool> in_split = leads.empty() ? std::vector<bool>() : LieInSplits(files);
  for (size_t i = 0; i < files.size(); ++i) {
    if (!MayBeCard(files[i].path)) continue;
    const Leads& lead = leads[files[i].path.parent_path()];
    if ((in_split[i] ? lead.of_rows : lead.of_rows_and_splits) > 0) cards[i] = true;
  }
  // Beside nothing else, a table of metadata is the text that was meant, or else all of them are.
  const auto is_table = [](const NamedFile& file) { return IsNamedAsRows(file.path); };
  if (!has_data && std::ranges::any_of(files, is_table)) {
    for (size_t i = 0; i < files.size(); ++i) cards[i] = !is_table(files[i]);
  }
  if (std::ranges::count(cards, false) == 0) cards.flip();
  return cards;
}

}  // namespace ablate
