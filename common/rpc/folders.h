#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"

// Work on the folders of datasets, runs and models, which an engine may be changing meanwhile.
namespace ablate {

// A name in `parent` that nothing has, and that marks its bearer as unfinished.
std::filesystem::path NewPartialPath(const std::filesystem::path& parent);

// A new folder in `parent`, which is removed with all it holds unless it has been renamed.
class Staging {
 public:
  explicit Staging(const std::filesystem::path& parent);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A folder that a user has asked for, which appears whole or not at all and overwrites nothing.
class NewFolder {
 public:
  // Throws BadInput if `destination` exists and is anything but an empty folder.
  explicit NewFolder(std::filesystem::path destination);

  // Where to put the content before Commit.
  const std::filesystem::path& path() const { return staging_.path(); }
  void Commit();

 private:
  std::filesystem::path destination_;
  std::filesystem::path target_;
  Staging staging_;
};

// It stays readable even if it is removed or replaced.
struct OpenFile {
  std::string name;  // As it is sent.
  std::filesystem::path path;
  Descriptor descriptor;
};

// Nothing if `dir`/`name` is missing, or is a link or anything else but a regular file.
std::optional<OpenFile> OpenIfPresent(const std::filesystem::path& dir, std::string_view name);

// Sorted, and empty if `dir` is not a folder.
std::vector<std::string> NamesIn(const std::filesystem::path& dir);
// The same for a folder in `dir`, with that folder before each name. A link is not followed.
std::vector<std::string> NamesIn(const std::filesystem::path& dir, std::string_view folder);

// A dataset's folder holds shards and their tokenizer, or else one file that has its digest.
enum class DatasetKind { kShards, kEvaluation, kInitialWeights };
DatasetKind KindOfDataset(const std::filesystem::path& dir);
std::vector<std::string_view> FilesOfDataset(const std::filesystem::path& dir);
bool IsWholeDataset(const std::filesystem::path& dir);
// Whether it is whole, holds nothing else, and has this digest. It reads every file.
bool IsDatasetOf(const std::filesystem::path& dir, std::string_view digest);

// Both name them relative to `run_dir`, newest first.
std::vector<std::string> CheckpointsIn(const std::filesystem::path& run_dir);
std::vector<OpenFile> OpenCheckpoints(const std::filesystem::path& run_dir);

// The files of the model folder `model`, named relative to `run_dir`. Throws Error if one is a
// link.
std::vector<OpenFile> OpenModel(const std::filesystem::path& run_dir, std::string_view model);

// All that an attempt could go on from: the checkpoints, and the record with the models.
std::vector<OpenFile> OpenRun(const std::filesystem::path& run_dir);

// Moves what `staging` holds into `run_dir` by renames alone. A new model folder appears whole, and
// before the record that names it.
void MoveIntoRun(const std::filesystem::path& staging, const std::filesystem::path& run_dir);

}  // namespace ablate
