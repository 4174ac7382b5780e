#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ablate {

struct OwnFile {
  std::filesystem::path path;  // The file, or the folder that it lies in.
  std::string_view what;       // Such as "a runs folder".
};

// Throws BadInput, for a path that names nothing else.
[[noreturn]] void RefuseOwnFile(const OwnFile& file);

// Such as "a token", or empty for a file that is no secret.
std::string_view SecretIn(const std::filesystem::path& file);

// Knows what ablate itself writes, and secrets, none of which is ever text to train on.
class OwnFiles {
 public:
  // `root` is the path that the user named, up to any glob. Below it, a folder of ablate's counts
  // whole. At and above it only ablate's entries do, since a corpus may be kept beside them.
  explicit OwnFiles(const std::filesystem::path& root);

  // For a file or folder at or below the root, however links lead there.
  std::optional<OwnFile> Find(const std::filesystem::path& path);

 private:
  enum class Kind { kOther, kRuns, kWorker, kCache, kDataset, kBundle };

  Kind KindOf(const std::filesystem::path& folder);
  bool IsEntryOfOwnFolder(const std::filesystem::path& entry);

  std::filesystem::path root_;
  std::filesystem::path cache_;
  std::unordered_map<std::string, Kind> kinds_;
};

}  // namespace ablate
