#include "common/rpc/stored_dataset.h"

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "common/base/digest/digest.h"
#include "common/base/digest/stamp.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/core/identity/identity.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/artifacts.h"
#include "common/rpc/folders.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Of the ranks that start together, one reads a file and the others wait. One that cannot, as
// another user's worker may not, reads it too.
Descriptor TakeTurn(const fs::path& lock, const std::stop_token& stop) {
  std::error_code ignored;
  fs::create_directories(lock.parent_path(), ignored);
  try {
    return WaitForLock(lock, stop);
  } catch (const Error&) {
    return {};
  }
}

std::string StampedDigest(const fs::path& file, const std::stop_token& stop) {
  const fs::path dir = file.parent_path();
  const fs::path root = dir.parent_path().parent_path();
  if (const auto known = Stamp(root, {file}).Recall()) return *known;
  const Descriptor turn = TakeTurn(root / "stamps" / (dir.filename() += ".lock"), stop);
  const Stamp stamp(root, {file});
  if (const auto known = stamp.Recall()) return *known;
  Digest digest;
  ReadInPieces(file, [&](std::string_view piece) {
    if (stop.stop_requested()) throw Cancelled();
    digest.Add(piece);
  });
  std::string text = digest.Finish();
  stamp.Remember(text);
  return text;
}

}  // namespace

bool IsDamagedDataset(const fs::path& dir, const std::stop_token& stop) {
  const auto is_there = [&](std::string_view name) { return fs::is_regular_file(dir / name); };
  const std::vector<std::string_view> files = FilesOfDataset(dir);
  if (!std::ranges::all_of(files, is_there)) return false;
  const auto digest_of = [&](const fs::path& file) { return StampedDigest(file, stop); };
  return dir.filename() !=
         (files.size() == 1 ? digest_of(dir / files[0]) : DigestOfDataset(dir, digest_of));
}

bool IsIntactDataset(const fs::path& dir, const std::stop_token& stop) {
  return IsWholeDataset(dir) && !IsDamagedDataset(dir, stop);
}

void RefuseDamagedDataset(const fs::path& dir, const std::stop_token& stop) {
  if (!IsDamagedDataset(dir, stop)) return;
  throw BadInput(std::format(
      "the coordinator's {}/{} is damaged; run or submit the sweep again, which sends it anew",
      kDatasetsFolder, dir.filename().string()));
}

}  // namespace ablate
