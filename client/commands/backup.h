#pragma once

#include <filesystem>

#include "client/access/source.h"

namespace ablate {

// ablate backup FOLDER
struct BackupOptions {
  std::filesystem::path destination;  // A new or empty folder on this machine.
  Source source;                      // With --dir, no coordinator need run.
};

void BackupCommand(const BackupOptions& options);

}  // namespace ablate
