#include "client/data/dataset_folder.h"

#include <sys/stat.h>

#include <array>
#include <optional>

#include "ablate/token_shard.h"
#include "client/data/cache.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/output_file.h"
#include "common/core/identity/identity.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr int kManifestVersion = 1;
constexpr std::array kDatasetFolderFiles = {kTrainShard, kValidationShard, kTokenizerFile,
                                            kTokenizerConfigFile, kDatasetManifest};

Dataset Describe(const fs::path& dir, const std::string& digest, const DocumentCounts& counts) {
  const TokenShard train(dir / kTrainShard);
  const TokenShard validation(dir / kValidationShard);
  return {dir, digest, train.vocabulary(), train.size(), validation.size(), counts};
}

Json Manifest(const Dataset& dataset) {
  return {{"version", kManifestVersion},
          {"digest", dataset.digest},
          {"documents", dataset.counts.documents},
          {"skipped_rows", dataset.counts.skipped_rows},
          {"skipped_files", dataset.counts.skipped_files},
          {"vocabulary", dataset.vocabulary},
          {"train_tokens", dataset.train_tokens},
          {"validation_tokens", dataset.validation_tokens}};
}

int64_t NumberIn(const Json& manifest, const char* key) {
  const auto value = manifest.find(key);
  return value != manifest.end() && value->is_number_integer() ? value->get<int64_t>() : 0;
}

bool IsVacant(const fs::path& out) {
  return !fs::exists(out) || (fs::is_directory(out) && fs::is_empty(out));
}

}  // namespace

void WriteTokenizerFiles(const TokenizerFile& tokenizer, const std::string& end_of_text,
                         const fs::path& folder) {
  WriteFileAtomically(folder / kTokenizerFile, tokenizer.json);
  WriteFileAtomically(folder / kTokenizerConfigFile, TokenizerConfigJson(end_of_text));
}

Dataset WriteManifest(const fs::path& folder, const DocumentCounts& counts) {
  Dataset dataset = Describe(folder, DigestOfDataset(folder), counts);
  WriteFileAtomically(folder / kDatasetManifest, DumpJson(Manifest(dataset), 1) + "\n");
  return dataset;
}

Dataset OpenDataset(const fs::path& dir, const fs::path& cache_dir) {
  std::error_code ignored;
  if (!fs::exists(dir / kDatasetManifest, ignored)) {
    throw BadInput(dir.string() +
                   (fs::exists(dir, ignored) ? " has no dataset.json" : " does not exist") +
                   "; `ablate data prepare` and `ablate data import` write a dataset with --out");
  }
  const Json manifest = ReadJsonFile(dir / kDatasetManifest);
  if (NumberIn(manifest, "version") > kManifestVersion) {
    throw BadInput(dir.string() + ": the dataset is from a newer ablate; upgrade this one");
  }
  const Stamp stamp(cache_dir, {dir / kTrainShard, dir / kValidationShard, dir / kTokenizerFile,
                                dir / kTokenizerConfigFile});
  const std::optional<std::string> known = stamp.Recall();
  Dataset dataset = Describe(fs::absolute(dir), known ? *known : DigestOfDataset(dir),
                             {NumberIn(manifest, "documents"), NumberIn(manifest, "skipped_rows"),
                              NumberIn(manifest, "skipped_files")});
  if (manifest != Manifest(dataset)) {
    throw BadInput(dir.string() +
                   ": the files are not those that dataset.json describes; remove the folder, and "
                   "prepare or import it again");
  }
  stamp.Remember(dataset.digest);
  return dataset;
}

fs::path CacheEntry(const fs::path& cache_dir, const std::string& key) {
  return fs::absolute(cache_dir) / "datasets" / key;
}

std::optional<Dataset> OpenIfSound(const fs::path& entry, const fs::path& cache_dir) {
  try {
    return OpenDataset(entry, cache_dir);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

void PublishEntry(const StagingFolder& staging, const fs::path& entry) {
  if (IsVacant(entry)) {
    staging.Publish(entry);
    return;
  }
  for (const std::string_view name : kDatasetFolderFiles) {
    fs::rename(staging.result() / name, entry / name);
  }
  SyncDirectory(entry);
}

void NoteSkipped(const DocumentCounts& counts, const Reporter& reporter) {
  if (counts.skipped_rows + counts.skipped_files == 0) return;
  const auto count = [](int64_t number, const std::string& noun) {
    return std::to_string(number) + " " + noun + (number == 1 ? "" : "s");
  };
  std::string line = "Skipped " + count(counts.skipped_rows, "bad row");
  if (counts.skipped_files > 0)
    line += ", and all or the rest of " + count(counts.skipped_files, "file");
  reporter.note(line);
}

void CheckOutputFolder(const fs::path& out) {
  RequireFolderName(out);
  // Other programs write a dataset.json too.
  if (!IsVacant(out) && !(fs::exists(out / kDatasetManifest) && fs::exists(out / kTrainShard))) {
    throw BadInput(out.string() + " exists and is not an empty folder; name a new one");
  }
  // The finished folder is renamed to `out`.
  struct stat own{};
  struct stat parent{};
  if (IsVacant(out) && stat(out.c_str(), &own) == 0 && stat((out / "..").c_str(), &parent) == 0 &&
      (own.st_dev != parent.st_dev || fs::equivalent(out, "."))) {
    throw BadInput(out.string() +
                   " is a mount point or the working directory; name a new folder inside it");
  }
}

Dataset PlaceDataset(const fs::path& out, const fs::path& cache_dir,
                     const std::function<Dataset(const fs::path&)>& fill) {
  CheckOutputFolder(out);
  fs::path target = fs::weakly_canonical(fs::absolute(out));
  if (!target.has_filename()) target = target.parent_path();
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (error) throw BadInput("cannot create " + out.string() + ": " + error.message());

  // Among the user's files, so under a name that only ablate gives.
  StagingFolder staging(target.parent_path(), "." + target.filename().string() + ".ablate", [] {});
  Dataset dataset = fill(staging.result());
  if (IsVacant(target)) {
    staging.Publish(target);
  } else if (OpenDataset(out, cache_dir).digest != dataset.digest) {
    throw BadInput(out.string() + " holds another dataset; remove it, or name a new folder");
  }
  dataset.dir = target;
  return dataset;
}

Dataset CopyDataset(const Dataset& dataset, const fs::path& out, const fs::path& cache_dir) {
  // A new link would change the shards' times, and have them read again for their digest.
  if (!IsVacant(out) && OpenDataset(out, cache_dir).digest == dataset.digest) {
    return OpenDataset(out, cache_dir);
  }
  return PlaceDataset(out, cache_dir, [&](const fs::path& folder) {
    for (const std::string_view name : kDatasetFolderFiles) {
      const bool is_shard = name == kTrainShard || name == kValidationShard;
      std::error_code error;
      if (is_shard) fs::create_hard_link(dataset.dir / name, folder / name, error);
      if (is_shard && !error) continue;
      AtomicFile copy(folder / name);
      ReadInPieces(dataset.dir / name, [&](std::string_view piece) { copy.Append(piece); });
      copy.Commit();
    }
    return dataset;
  });
}

}  // namespace ablate
