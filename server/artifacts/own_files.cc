#include "server/artifacts/own_files.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "ablate/token_shard.h"
#include "common/core/stored_model.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/folders.h"
#include "server/artifacts/backup.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// For a model that no record describes.
constexpr auto kUsualModelFiles = std::to_array<std::string_view>(
    {"config.json", "model.safetensors", kTokenizerFile, kTokenizerConfigFile});
constexpr const char* kPythonFiles = "mixer?(_+([0-9]))@(.py|_modules.json)";

bool IsOwnFile(const fs::path& dir, const fs::path& file) {
  const fs::path relative = file.lexically_relative(dir);
  const fs::path name = FinalNameOf(relative.native());
  if (!IsBackupFile(name.native())) return false;
  if (!ParseModelName(name.parent_path().filename().native())) return true;
  const std::string last = name.filename();
  return std::ranges::count(kUsualModelFiles, last) > 0 ||
         fnmatch(kPythonFiles, last.c_str(), FNM_EXTMATCH) == 0 ||
         RecordedChecksumsOf(file.parent_path()).contains(last);
}

void AddOwnFiles(const fs::path& dir, const fs::path& path, int depth,
                 std::vector<fs::path>& files) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_directory(status) ? IsStagingName(path.filename().native())
                               : fs::is_regular_file(status) && IsOwnFile(dir, path)) {
    files.push_back(path);
  } else if (fs::is_directory(status) && depth > 0) {
    for (const std::string& name : NamesIn(path)) AddOwnFiles(dir, path / name, depth - 1, files);
  }
}

}  // namespace

std::vector<fs::path> OwnFilesAt(const fs::path& dir, const fs::path& path) {
  std::vector<fs::path> files;
  AddOwnFiles(dir, path, /*depth=*/2, files);
  std::ranges::reverse(files);
  return files;
}

void RemoveEmptyFolders(const std::vector<fs::path>& files, const fs::path& path) {
  for (const fs::path& file : files) {
    if (file != path && file.parent_path() != path) rmdir(file.parent_path().c_str());
  }
  rmdir((path / kCheckpointsFolder).c_str());  // The engine leaves it behind.
  rmdir(path.c_str());
}

}  // namespace ablate::server
