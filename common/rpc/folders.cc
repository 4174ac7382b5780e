#include "common/rpc/folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <format>
#include <functional>
#include <random>
#include <utility>

#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/core/identity/identity.h"
#include "common/rpc/artifact_names.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// A listing takes far less time than a save, so one repeat is rare.
constexpr int kMaxListings = 100;

[[noreturn]] void RefuseToOverwrite(const fs::path& destination) {
  throw BadInput(
      std::format("{}: exists already, and ablate overwrites nothing; name a new or empty folder",
                  destination.string()));
}

// The destination with its links followed, and without a closing slash.
fs::path CheckedTarget(const fs::path& destination) {
  fs::path target = fs::weakly_canonical(fs::absolute(destination));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(fs::symlink_status(target)) &&
      !(fs::is_directory(target) && fs::is_empty(target))) {
    RefuseToOverwrite(destination);
  }
  // Replacing it would leave the user's shell in a folder that no longer exists.
  if (target == fs::current_path()) {
    throw BadInput("cannot replace the current folder; name a new folder in it");
  }
  return target;
}

void Rename(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) ThrowSystemError("create", to);
}

}  // namespace

fs::path NewPartialPath(const fs::path& parent) {
  std::random_device random;
  return parent / std::format("{:08x}{:08x}{}", random(), random(), AtomicFile::kPartialSuffix);
}

Staging::Staging(const fs::path& parent) : path_(NewPartialPath(parent)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) {
    throw Error(std::format("cannot create a folder in {}: {}", parent.string(), error.message()));
  }
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

NewFolder::NewFolder(fs::path destination)
    : destination_(std::move(destination)),
      target_(CheckedTarget(destination_)),
      staging_(target_.parent_path()) {
  if (fs::exists(target_)) fs::permissions(path(), fs::status(target_).permissions());
}

void NewFolder::Commit() {
  // rename replaces an empty folder and nothing else, so files that have just appeared are safe.
  if (std::rename(path().c_str(), target_.c_str()) != 0) {
    if (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR) RefuseToOverwrite(destination_);
    ThrowSystemError("create", destination_);
  }
  SyncDirectory(target_.parent_path());
}

std::optional<OpenFile> OpenIfPresent(const fs::path& dir, std::string_view name) {
  OpenFile file{.name = std::string(name), .path = dir / name};
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  file.descriptor =
      Descriptor(open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file.descriptor && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
    return std::nullopt;
  }
  struct stat status{};
  if (!file.descriptor || fstat(file.descriptor.get(), &status) != 0) {
    ThrowSystemError("read", file.path);
  }
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return file;
}

std::vector<std::string> NamesIn(const fs::path& dir) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(dir, error)) {
    names.push_back(entry.path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    throw Error(std::format("cannot read {}: {}", dir.string(), error.message()));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> NamesIn(const fs::path& dir, std::string_view folder) {
  if (fs::is_symlink(dir / folder)) return {};
  std::vector<std::string> names = NamesIn(dir / folder);
  for (std::string& name : names) name = std::format("{}/{}", folder, name);
  return names;
}

DatasetKind KindOfDataset(const fs::path& dir) {
  if (fs::exists(dir / kEvaluationFile)) return DatasetKind::kEvaluation;
  if (fs::exists(dir / kInitialWeightsFile)) return DatasetKind::kInitialWeights;
  return DatasetKind::kShards;
}

std::vector<std::string_view> FilesOfDataset(const fs::path& dir) {
  const DatasetKind kind = KindOfDataset(dir);
  if (kind == DatasetKind::kShards) return {kDatasetFiles.begin(), kDatasetFiles.end()};
  return {kind == DatasetKind::kEvaluation ? kEvaluationFile : kInitialWeightsFile};
}

bool IsWholeDataset(const fs::path& dir) {
  return std::ranges::all_of(FilesOfDataset(dir),
                             [&](std::string_view name) { return fs::exists(dir / name); });
}

bool IsDatasetOf(const fs::path& dir, std::string_view digest) {
  const std::vector<std::string_view> files = FilesOfDataset(dir);
  if (!IsWholeDataset(dir) || NamesIn(dir).size() != files.size()) return false;
  return digest == (files.size() == 1 ? DigestOfFile(dir / files[0]) : DigestOfDataset(dir));
}

std::vector<std::string> CheckpointsIn(const fs::path& run_dir) {
  std::vector<std::string> names = NamesIn(run_dir, kCheckpointsFolder);
  std::erase_if(names, [](const std::string& name) { return !ParseCheckpointName(name); });
  std::ranges::sort(names, std::greater(), ParseCheckpointName);
  return names;
}

// The engine removes a checkpoint only once it has written a newer one. So if the listing is the
// same after the files have been opened, nothing has been missed.
std::vector<OpenFile> OpenCheckpoints(const fs::path& run_dir) {
  std::vector<OpenFile> files;
  for (int listings = 0; listings < kMaxListings; ++listings) {
    files.clear();
    const std::vector<std::string> names = CheckpointsIn(run_dir);
    for (const std::string& name : names) {
      if (auto file = OpenIfPresent(run_dir, name)) files.push_back(std::move(*file));
    }
    if (CheckpointsIn(run_dir) == names) break;
  }
  return files;
}

std::vector<OpenFile> OpenModel(const fs::path& run_dir, std::string_view model) {
  std::vector<OpenFile> files;
  for (const std::string& name : NamesIn(run_dir, model)) {
    if (!IsModelFile(fs::path(name).filename().native())) continue;
    if (fs::is_symlink(run_dir / name)) {
      throw Error(std::format("{} is a link, which could lead anywhere; put the file in its place",
                              (run_dir / name).string()));
    }
    if (auto file = OpenIfPresent(run_dir, name)) files.push_back(std::move(*file));
  }
  return files;
}

std::vector<OpenFile> OpenRun(const fs::path& run_dir) {
  // In this order, since the record is written before the checkpoints go.
  std::vector<OpenFile> files = OpenCheckpoints(run_dir);
  if (auto record = OpenIfPresent(run_dir, kRecordFile)) {
    for (const std::string& name : NamesIn(run_dir)) {
      if (!ParseModelName(name)) continue;
      for (OpenFile& file : OpenModel(run_dir, name)) files.push_back(std::move(file));
    }
    files.push_back(std::move(*record));
  }
  return files;
}

void MoveIntoRun(const fs::path& staging, const fs::path& run_dir) {
  static_assert(kRecordFile > "model-", "NamesIn must list the record last");
  for (const std::string& name : NamesIn(staging)) {
    if (fs::is_directory(fs::symlink_status(run_dir / name))) {
      for (const std::string& file : NamesIn(staging, name)) Rename(staging / file, run_dir / file);
    } else {
      Rename(staging / name, run_dir / name);
    }
  }
}

}  // namespace ablate
