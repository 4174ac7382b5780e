#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"

// A model in its run's folder. The last line of the record beside it has a checksum of each of its
// files, unless a release without them wrote it.
namespace ablate {

inline constexpr std::string_view kRecordFile = "record.jsonl";
inline constexpr const char* kModelChecksumsKey = "model_checksums";

// An object with the checksum of each file in the folder, by name.
Json ChecksumsOfModel(const std::filesystem::path& model_dir);
// The same, as the record has them. Empty if it has none for this folder, or if there is no record.
Json RecordedChecksumsOf(const std::filesystem::path& model_dir);

// A recorded file that is gone or has changed. It reads them all.
std::optional<std::string> DamagedFileOfModel(const std::filesystem::path& model_dir);
// Throws BadInput if there is one.
void RequireIntactModel(const std::filesystem::path& model_dir);

}  // namespace ablate
