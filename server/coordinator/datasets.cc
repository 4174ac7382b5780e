#include "server/coordinator/datasets.h"

#include <format>
#include <utility>

#include "common/base/error.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/stored_dataset.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// A client may send several large datasets over a slow link before it submits.
constexpr std::chrono::hours kReservation{24};

}  // namespace

Datasets::Upload::Upload(Datasets& datasets, std::string digest)
    : datasets_(datasets),
      digest_(std::move(digest)),
      target_(datasets.PathOf(digest_)),
      staging_(datasets.dir_) {}

void Datasets::Upload::Append(const std::string& file, std::string_view bytes) {
  if (!IsDatasetFile(file)) {
    throw BadInput(std::format("a dataset has no file '{}'", file));
  }
  files_.try_emplace(file, staging_.path() / file).first->second.Append(bytes);
}

void Datasets::Upload::Commit() {
  for (auto& [name, file] : files_) file.Commit();
  for (const std::string_view name : FilesOfDataset(staging_.path())) {
    if (!files_.contains(name)) throw BadInput(std::format("the dataset came without {}", name));
  }
  if (!IsDatasetOf(staging_.path(), digest_)) {
    throw BadInput(
        std::format("dataset {} does not match its digest; remove it from the cache "
                    "(ABLATE_CACHE), so that it is prepared again",
                    digest_));
  }

  datasets_.Reserve(digest_);
  if (IsIntactDataset(target_)) return;
  const MutexLock lock(datasets_.mutex_);
  if (fs::exists(target_)) {
    for (const auto& [name, file] : files_) fs::rename(staging_.path() / name, target_ / name);
    SyncDirectory(target_);
  } else {
    fs::rename(staging_.path(), target_);
  }
  SyncDirectory(datasets_.dir_);
  SyncDirectory(datasets_.dir_.parent_path());
}

Datasets::Hold::~Hold() {
  const MutexLock lock(datasets_.mutex_);
  for (const auto& [digest, kind] : digests_) {
    datasets_.held_.erase(datasets_.held_.find(digest));
    datasets_.reserved_until_.erase(digest);
  }
}

bool Datasets::Hold::Add(const std::string& digest, Kind kind) {
  if (digests_.contains({digest, kind})) return true;
  const MutexLock lock(datasets_.mutex_);
  const fs::path dir = datasets_.PathOf(digest);
  if (!IsWholeDataset(dir) || KindOfDataset(dir) != kind) return false;
  digests_.emplace(digest, kind);
  datasets_.held_.insert(digest);
  return true;
}

Datasets::Datasets(fs::path dir) : dir_(std::move(dir)) {
  if (!fs::exists(dir_)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir_)) {
    if (IsStagingName(entry.path().filename().native())) fs::remove_all(entry.path());
  }
}

bool Datasets::Has(const std::string& digest) const {
  const fs::path dir = PathOf(digest);
  if (!IsWholeDataset(dir)) return false;
  Reserve(digest);
  return IsIntactDataset(dir);  // Without the lock, since it may take minutes.
}

void Datasets::Reserve(const std::string& digest) const {
  const MutexLock lock(mutex_);
  reserved_until_[digest] = Clock::now() + kReservation;
}

void Datasets::WhileUnchanged(
    const std::function<void(const std::set<std::string>& busy)>& action) {
  const MutexLock lock(mutex_);
  std::erase_if(reserved_until_, [](const auto& entry) { return entry.second < Clock::now(); });
  std::set<std::string> busy(held_.begin(), held_.end());
  for (const auto& [digest, until] : reserved_until_) busy.insert(digest);
  action(busy);
}

fs::path Datasets::PathOf(const std::string& digest) const {
  CheckDigest(digest);
  return dir_ / digest;
}

}  // namespace ablate::server
