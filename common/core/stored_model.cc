#include "common/core/stored_model.h"

#include <cstdint>
#include <format>
#include <system_error>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::string ChecksumOfModelFile(const fs::path& file) {
  uint64_t checksum = 0;
  ReadInPieces(file, [&](std::string_view piece) { checksum = Checksum(piece, checksum); });
  return std::format("{:016x}", checksum);
}

// Absolute, with its links followed and without a closing slash. Empty if there is none.
fs::path ResolvedFolder(const fs::path& dir) {
  std::error_code absent;
  return fs::canonical(dir, absent);
}

}  // namespace

Json ChecksumsOfModel(const fs::path& model_dir) {
  Json checksums = Json::object();
  for (const fs::directory_entry& file : fs::directory_iterator(model_dir)) {
    if (!file.is_regular_file() || file.path().extension() == AtomicFile::kPartialSuffix) continue;
    checksums[file.path().filename().string()] = ChecksumOfModelFile(file.path());
  }
  return checksums;
}

Json RecordedChecksumsOf(const fs::path& model_dir) {
  const fs::path model = ResolvedFolder(model_dir);
  std::error_code absent;
  if (!fs::is_regular_file(model.parent_path() / kRecordFile, absent)) return Json::object();
  const MappedFile record(model.parent_path() / kRecordFile);
  std::string_view text = record.bytes();
  if (text.ends_with('\n')) text.remove_suffix(1);
  const Json last =
      Json::parse(text.substr(text.rfind('\n') + 1), nullptr, /*allow_exceptions=*/false);
  const auto checksums = last.find(kModelChecksumsKey);
  const bool are_its = checksums != last.end() && checksums->is_object() &&
                       last.value("model_dir", Json()) == Json(model.filename().string());
  return are_its ? *checksums : Json::object();
}

std::optional<std::string> DamagedFileOfModel(const fs::path& model_dir) {
  const Json checksums = RecordedChecksumsOf(model_dir);
  for (const auto& recorded : checksums.items()) {
    const fs::path file = model_dir / fs::path(recorded.key()).filename();
    if (!fs::is_regular_file(file) || recorded.value() != Json(ChecksumOfModelFile(file))) {
      return file.filename();
    }
  }
  return std::nullopt;
}

void RequireIntactModel(const fs::path& model_dir) {
  if (const std::optional<std::string> file = DamagedFileOfModel(model_dir)) {
    const fs::path model = ResolvedFolder(model_dir);
    throw BadInput(std::format(
        "the model in the coordinator's runs/{}/{} is damaged: its {} is gone or has changed. "
        "Restore it from a backup; or `ablate remove` its sweeps, run `ablate gc --results` and "
        "submit them, which trains it again",
        model.parent_path().filename().string(), model.filename().string(), *file));
  }
}

}  // namespace ablate
