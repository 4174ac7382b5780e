#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/rpc/file_stream.h"

// Reads a coordinator's folder, whether or not a coordinator is at work there.
namespace ablate::server {

// Sends the files of a model folder by their own names. Throws Error if there are none, or if
// they are damaged.
void SendModel(const std::filesystem::path& model_dir, const PieceSink& sink);

// Sends a snapshot of the database, the models and datasets that it names, and what each
// unfinished run could go on from, all named relative to `dir`. The snapshot is made in `scratch`.
void SendBackup(const std::filesystem::path& dir, const std::filesystem::path& scratch,
                const PieceSink& sink);

bool IsBackupFile(std::string_view name);

// The models and datasets that the database in `dir` names, and that are not there.
std::vector<std::string> MissingFrom(const std::filesystem::path& dir);

// Reads all that the database of the backup in `dir` names, and removes and returns the models and
// datasets that are damaged. Throws Error if the database is.
std::vector<std::string> RemoveDamagedFrom(const std::filesystem::path& dir);

// No backup of `dir` can start while the result lives, in this process or another. Throws Error if
// one is under way, or if they are locked out already.
Descriptor LockOutBackups(const std::filesystem::path& dir);

}  // namespace ablate::server
