#include <format>
#include <functional>
#include <string>
#include <vector>

#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/output_file.h"
#include "common/base/text/spelling.h"
#include "common/rpc/artifacts.h"
#include "server/artifacts/backup.h"

namespace ablate {
namespace {

constexpr CommandHelp kBackupHelp = {
    "backup", "Copy a coordinator's database and files, while it runs",
    R"(The folder must be new or empty, and appears whole or not at all. To restore it,
start a coordinator there: ablate server --dir FOLDER.)",
    "  ablate backup backups/monday --connect runs/connect.json"};

void BackupCommand(Arguments& arguments) {
  std::filesystem::path destination;
  Source source;
  arguments.Add(Positional("FOLDER", "The folder to make, on this machine"), destination);
  AddSource(arguments, source);
  arguments.Parse();

  RequireFolderName(destination);
  source = ResolveSource(source);
  // Refuses a folder without a database, or a coordinator that is away, before anything is made.
  OpenReader(source)("SELECT 1", {});

  NewFolder folder(destination);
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
        destination.string(), Join(damaged, ", ")));
  }
  Note(std::format("Backed up {}, {}, to {}", Counted(files, "file"),
                   ReadableBytes(static_cast<double>(receiver.bytes())), destination.string()));
}

const Subcommand kBackupCommand(Group::kService, 6, kBackupHelp, BackupCommand);

}  // namespace
}  // namespace ablate
