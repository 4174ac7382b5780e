#include "client/data/prepared_dataset.h"

#include <optional>
#include <string>

#include "ablate/token_shard.h"
#include "client/data/cache.h"
#include "client/data/dataset_folder.h"
#include "client/data/reader/token_file.h"
#include "client/data/shard_pair.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Rename this with any change to what counts as a leak.
constexpr const char* kLeakRules = "held-out-1";

// No id, for a dataset whose tokenizer this build cannot read: training needs only the shards.
int32_t EndOfTextIn(const fs::path& dir) {
  try {
    const TokenizerFile file = ReadTokenizerFile(dir);
    const Tokenizer tokenizer = LoadTokenizer(file);
    return *tokenizer.IdOf(ChooseEndOfText(tokenizer, file.path, ConfiguredEndOfText(file.path)));
  } catch (const BadInput&) {
    return -1;
  }
}

void ReadWholeShard(const Dataset& dataset, std::string_view name, const IdsSink& sink) {
  const TokenFile file = DescribeShard(dataset.dir / name);
  ReadTokenFile(file, 0, file.size, dataset.vocabulary, sink);
}

HeldOutText RoomForValidation(const Dataset& dataset) {
  return {dataset.validation_tokens, EndOfTextIn(dataset.dir), /*whole_ends=*/false};
}

bool Leaks(const Dataset& dataset, const Reporter& reporter) {
  HeldOutText held_out = RoomForValidation(dataset);
  ReadWholeShard(dataset, kValidationShard, [&](Symbols ids) { held_out.Add(ids); });
  held_out.Finish();
  ProgressNotes progress(reporter, "searched for validation text", dataset.train_tokens, {});
  LeakFilter filter(held_out, [](Symbols) {});
  ReadWholeShard(dataset, kTrainShard, [&](Symbols ids) {
    filter.Append(ids);
    progress.Add({.work = std::ssize(ids)});
  });
  filter.Finish();
  return filter.removed_tokens() > 0;
}

Dataset WriteWithoutLeaks(const Dataset& dataset, const fs::path& folder,
                          const Reporter& reporter) {
  ProgressNotes progress(reporter, "written", dataset.train_tokens, {});
  ShardPair shards(folder, dataset.vocabulary, RoomForValidation(dataset));
  ReadWholeShard(dataset, kValidationShard, [&](Symbols ids) { shards.AddValidation(ids); });
  ReadWholeShard(dataset, kTrainShard, [&](Symbols ids) {
    shards.AddTraining(ids);
    progress.Add({.work = std::ssize(ids)});
  });
  DocumentCounts counts = dataset.counts;
  counts.documents -= shards.Commit(reporter);
  for (const std::string_view name : {kTokenizerFile, kTokenizerConfigFile}) {
    WriteFileAtomically(folder / name, ReadFile(dataset.dir / name));
  }
  return WriteManifest(folder, counts);
}

}  // namespace

Dataset OpenForTraining(const fs::path& dir, const fs::path& cache_dir, const Reporter& reporter) {
  Dataset dataset = OpenDataset(dir, cache_dir);
  const Stamp is_clean(cache_dir / "stamps" / kLeakRules, {dir / kTrainShard});
  if (is_clean.Recall() == dataset.digest) return dataset;

  const std::string key = DigestOf(kLeakRules + dataset.digest).substr(0, kCacheKeyDigits);
  const fs::path entry = CacheEntry(cache_dir, key);
  std::optional<Dataset> copy = OpenIfSound(entry, cache_dir);
  if (!copy && !Leaks(dataset, reporter)) {
    is_clean.Remember(dataset.digest);
    return dataset;
  }
  reporter.note(dir.string() + " has validation text in training, so runs train on a copy " +
                "without it, " + entry.string());
  if (copy) return *copy;
  const StagingFolder staging(cache_dir, key, [] {});
  copy = OpenIfSound(entry, cache_dir);
  if (copy) return *copy;
  copy = WriteWithoutLeaks(dataset, staging.result(), reporter);
  PublishEntry(staging, entry);
  copy->dir = entry;
  return *copy;
}

}  // namespace ablate
