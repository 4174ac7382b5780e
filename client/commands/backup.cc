#include "client/commands/backup.h"

#include <format>
#include <functional>
#include <string>
#include <vector>

#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "common/base/error.h"
#include "common/base/output_file.h"
#include "common/base/text/spelling.h"
#include "common/rpc/artifacts.h"
#include "server/artifacts/backup.h"

namespace ablate {

void BackupCommand(const BackupOptions& options) {
  RequireFolderName(options.destination);
  const Source source = ResolveSource(options.source);
  // Refuses a folder without a database, or a coordinator that is away, before anything is made.
  OpenReader(source)("SELECT 1", {});

  NewFolder folder(options.destination);
  FileReceiver receiver(folder.path(), server::IsBackupFile);
  const PieceSink sink = std::bind_front(&FileReceiver::Add, &receiver);
  if (source.dir.empty()) {
    FetchBackup(ReadConnectFile(source.connect_file), sink);
  } else {
    server::SendBackup(source.dir, folder.path(), sink);
  }
  const int64_t files = std::ssize(receiver.Finish());
  for (const std::string& missing : server::MissingFrom(folder.path())) {
    Note(std::format("warning: {} is gone from the coordinator's folder, so the backup lacks it",
                     missing));
  }
  const std::vector<std::string> damaged = server::RemoveDamagedFrom(folder.path());
  folder.Commit();
  if (!damaged.empty()) {
    throw Error(std::format(
        "the backup in {} lacks what is damaged in the coordinator's folder: {}. Keep your earlier "
        "backups, and restore models from them; submitting a sweep again mends its datasets",
        options.destination.string(), Join(damaged, ", ")));
  }
  Note(std::format("Backed up {}, {}, to {}", Counted(files, "file"),
                   ReadableBytes(static_cast<double>(receiver.bytes())),
                   options.destination.string()));
}

}  // namespace ablate
