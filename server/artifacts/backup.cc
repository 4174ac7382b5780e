#include "server/artifacts/backup.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>

#include <cerrno>
#include <format>
#include <set>

#include "common/base/error.h"
#include "common/core/stored_model.h"
#include "common/rpc/artifact_names.h"
#include "server/store/folder.h"
#include "server/store/sqlite.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLockFile = "backup.lock";

Descriptor OpenLockFile(const fs::path& dir) {
  Descriptor file(open((dir / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // A shared lock needs no more, and a backup may be made by someone who can only read.
  return file ? std::move(file) : Descriptor(open((dir / kLockFile).c_str(), O_RDONLY | O_CLOEXEC));
}

void CopyDatabase(const fs::path& from, const fs::path& to) {
  const Database source(from, Database::Access::kRead);
  Database copy(to, Database::Access::kWrite);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", source.handle(), "main");
  if (backup == nullptr) copy.Fail();
  // In one step, which is one read transaction. In several, each commit would start it over.
  const int code = sqlite3_backup_step(backup, -1);
  if (sqlite3_backup_finish(backup) != SQLITE_OK || code != SQLITE_DONE) {
    throw Error(
        std::format("cannot copy {} to {}: {}", from.string(), to.string(), sqlite3_errstr(code)));
  }
  // One file, which can be read on any file system.
  copy.Execute("PRAGMA journal_mode = DELETE");
}

// The folders of the models and the datasets of any kind that a database names, relative to its
// own.
std::vector<std::string> FoldersNamedBy(const fs::path& file) {
  Database database(file, Database::Access::kRead);
  std::vector<std::string> folders;
  auto rows = database.Select(R"(
      SELECT ?1 || '/' || run || '/' || model FROM _run WHERE model <> ''
      UNION SELECT ?2 || '/' || dataset FROM runs WHERE dataset <> ''
      UNION SELECT ?2 || '/' || json_extract(spec, '$.model.init_from') FROM runs
            WHERE json_extract(spec, '$.model.init_from') IS NOT NULL
      UNION SELECT ?2 || '/' || evaluation FROM _suite)",
                              {kRunsFolder, kDatasetsFolder});
  while (rows.Next()) folders.push_back(rows.Text(0));
  return folders;
}

// Splits off what comes before the first slash.
std::string_view TakeFolder(std::string_view& name) {
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return {};
  const std::string_view folder = name.substr(0, slash);
  name.remove_prefix(slash + 1);
  return folder;
}

}  // namespace

void SendModel(const fs::path& model_dir, const PieceSink& sink) {
  std::vector<OpenFile> files = OpenModel(model_dir.parent_path(), model_dir.filename().string());
  if (files.empty()) {
    throw Error(
        std::format("the model is gone from {}; restore it from a backup", model_dir.string()));
  }
  RequireIntactModel(model_dir);
  for (OpenFile& file : files) {
    file.name = file.path.filename();
    SendFile(file, sink);
  }
}

void SendBackup(const fs::path& dir, const fs::path& scratch, const PieceSink& sink) {
  // Waits for a gc. Where no lock can be had, no coordinator could have run one.
  const Descriptor lock = OpenLockFile(dir);
  if (lock) flock(lock.get(), LOCK_SH);

  // Checkpoints go before the snapshot. One of an attempt that the database has not heard of would
  // be passed over, whereas a run goes on from an older one as it does after any crash.
  std::set<std::string> sent;
  for (const std::string& run : NamesIn(dir / kRunsFolder)) {
    if (!IsRunId(run)) continue;
    for (OpenFile& file : OpenRun(dir / kRunsFolder / run)) {
      file.name = std::format("{}/{}/{}", kRunsFolder, run, file.name);
      SendFile(file, sink);
      sent.insert(file.name);
    }
  }

  const Staging snapshot(scratch);
  CopyDatabase(dir / kDatabaseFile, snapshot.path() / kDatabaseFile);
  SendFile(OpenIfPresent(snapshot.path(), kDatabaseFile).value(), sink);

  // These never change once the database names them.
  for (const std::string& folder : FoldersNamedBy(snapshot.path() / kDatabaseFile)) {
    for (const std::string& name : NamesIn(dir, folder)) {
      if (!IsBackupFile(name) || sent.contains(name)) continue;
      if (const auto file = OpenIfPresent(dir, name)) SendFile(*file, sink);
    }
    // Without it, no worker could fetch the model to evaluate it.
    const std::string record = fs::path(folder).parent_path() / kRecordFile;
    if (!IsBackupFile(record) || sent.contains(record)) continue;
    if (const auto file = OpenIfPresent(dir, record)) SendFile(*file, sink);
  }
}

bool IsBackupFile(std::string_view name) {
  if (name == kDatabaseFile) return true;
  const std::string_view kind = TakeFolder(name);
  const std::string_view id = TakeFolder(name);
  return (kind == kRunsFolder && IsRunId(id) && IsRunFile(name)) ||
         (kind == kDatasetsFolder && IsDigest(id) && IsDatasetFile(name));
}

std::vector<std::string> MissingFrom(const fs::path& dir) {
  std::vector<std::string> folders = FoldersNamedBy(dir / kDatabaseFile);
  std::erase_if(folders, [&](const std::string& folder) {
    return folder.starts_with(kRunsFolder) ? fs::exists(dir / folder)
                                           : IsWholeDataset(dir / folder);
  });
  return folders;
}

std::vector<std::string> RemoveDamagedFrom(const fs::path& dir) {
  Database database(dir / kDatabaseFile, Database::Access::kRead);
  if (const std::string fault = database.Select("PRAGMA quick_check(1)").Only().Text(0);
      fault != "ok") {
    throw Error(std::format("the coordinator's {} is damaged, so no backup was made: {}",
                            kDatabaseFile, fault));
  }
  std::vector<std::string> damaged;
  for (const std::string& folder : FoldersNamedBy(dir / kDatabaseFile)) {
    const fs::path copy = dir / folder;
    const bool differs = folder.starts_with(kRunsFolder)
                             ? fs::exists(copy) && DamagedFileOfModel(copy)
                             : IsWholeDataset(copy) && !IsDatasetOf(copy, copy.filename().native());
    if (!differs) continue;
    fs::remove_all(copy);
    damaged.push_back(folder);
  }
  return damaged;
}

Descriptor LockOutBackups(const fs::path& dir) {
  Descriptor lock = OpenLockFile(dir);
  if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) ThrowSystemError("lock", dir / kLockFile);
  throw Error("a backup or another gc is under way; try again once it has ended");
}

}  // namespace ablate::server
