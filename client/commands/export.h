#pragma once

#include <filesystem>
#include <string>

#include "client/access/source.h"

namespace ablate {

struct ExportOptions {
  std::string run;
  std::filesystem::path destination;
  Source source;
};

void ExportCommand(const ExportOptions& options);

// Copies the files of `model_dir` to a folder that appears whole or not at all. Throws BadInput if
// the destination exists and is anything but an empty folder.
void CopyModel(const std::filesystem::path& model_dir, const std::filesystem::path& destination);

}  // namespace ablate
