#include "client/data/dataset.h"

#include <algorithm>
#include <atomic>
#include <format>
#include <future>

#include "client/data/cache.h"
#include "client/data/dataset_folder.h"
#include "client/data/dataset_writer.h"
#include "client/data/reader/list_files.h"
#include "client/data/tokenizer/bpe_trainer.h"
#include "common/base/cores.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Raise this with any change to the files that a request gives, or to those of work in progress.
constexpr int kRecipeVersion = 3;
constexpr int64_t kLargestTrainedVocabulary = int64_t{1} << 20;

// Nine in ten, since a README may lie beside them.
bool ConsistsOfJson(const std::vector<fs::path>& files) {
  return 10 * std::ranges::count(files, NamedFormat::kJson, FormatOfName) >= 9 * std::ssize(files);
}

DatasetRecipe MakeRecipe(const DatasetRequest& request) {
  if (request.files.empty()) throw BadInput("there are no text files to train on");
  DatasetRecipe recipe{.corpus = {EachFileOnce(request.files), request.field, request.skip_bad},
                       .validation = {request.validation_files, request.field, request.skip_bad},
                       .train_bpe = request.train_bpe,
                       .validation_tokens = request.validation_tokens};
  recipe.corpus.json_is_rows = ConsistsOfJson(recipe.corpus.files);
  recipe.validation.json_is_rows = recipe.corpus.json_is_rows;
  if (request.train_bpe == 0) {
    recipe.tokenizer = ReadTokenizerFile(request.tokenizer);
    recipe.configured_end_of_text = ConfiguredEndOfText(recipe.tokenizer.path);
  } else if (request.train_bpe < kSmallestVocabulary ||
             request.train_bpe > kLargestTrainedVocabulary) {
    throw BadInput(std::format("train_bpe is {}, but must be from {} to {}", request.train_bpe,
                               kSmallestVocabulary, kLargestTrainedVocabulary));
  }
  return recipe;
}

std::string DigestOfFiles(const std::vector<fs::path>& files, int threads,
                          const Reporter& reporter) {
  int64_t bytes = 0;
  for (const fs::path& file : files) bytes += static_cast<int64_t>(fs::file_size(file));
  ProgressNotes progress(reporter, "of the text checked for changes", bytes, {});
  std::vector<std::string> lines(files.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < files.size(); i = next++) {
      Digest digest;
      ReadInPieces(files[i], [&](std::string_view piece) {
        digest.Add(piece);
        progress.Add({.work = std::ssize(piece)});
      });
      lines[i] = std::format("{} {}\n", digest.Finish(), static_cast<int>(FormatOfName(files[i])));
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(threads, files.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  std::ranges::sort(lines);
  Digest digest;
  for (const std::string& line : lines) digest.Add(line);
  return digest.Finish();
}

// The stamp must be of these files.
std::string RecallOrDigest(const Stamp& stamp, const std::vector<fs::path>& files, int threads,
                           const Reporter& reporter) {
  const std::optional<std::string> known = stamp.Recall();
  std::string digest = known ? *known : DigestOfFiles(files, threads, reporter);
  stamp.Remember(digest);
  return digest;
}

std::string CacheKey(const DatasetRecipe& recipe, const std::string& files_digest) {
  const std::string key =
      std::format("{} {} {} {} {} {} {} {}", kRecipeVersion, files_digest,
                  DigestOf(recipe.corpus.field), recipe.corpus.skip_bad, recipe.train_bpe,
                  DigestOf(recipe.tokenizer.json), DigestOf(recipe.configured_end_of_text),
                  recipe.validation_tokens ? std::to_string(*recipe.validation_tokens) : "default");
  return DigestOf(key).substr(0, kCacheKeyDigits);
}

// Nothing if the entry is missing or damaged.
std::optional<Dataset> Reuse(const fs::path& dir, const fs::path& cache_dir,
                             const Reporter& reporter) {
  std::optional<Dataset> dataset = OpenIfSound(dir, cache_dir);
  if (dataset) NoteSkipped(dataset->counts, reporter);
  return dataset;
}

}  // namespace

Dataset PrepareDataset(const DatasetRequest& request, const fs::path& cache_dir,
                       const LineSink& note, const LineSink& live) {
  const Reporter reporter{note, live};
  const DatasetRecipe recipe = MakeRecipe(request);
  const int threads = request.threads > 0 ? request.threads : UsableCores();
  const Stamp stamp(cache_dir, recipe.corpus.files);
  const Stamp validation_stamp(cache_dir, recipe.validation.files);
  std::string files_digest = RecallOrDigest(stamp, recipe.corpus.files, threads, reporter);
  if (!recipe.validation.files.empty()) {
    files_digest += RecallOrDigest(validation_stamp, recipe.validation.files, threads, reporter);
  }
  const std::string key = CacheKey(recipe, files_digest);
  const fs::path dir = CacheEntry(cache_dir, key);
  if (const std::optional<Dataset> dataset = Reuse(dir, cache_dir, reporter)) return *dataset;

  StagingFolder staging(cache_dir, key,
                        [&] { note("Waiting for another process that is preparing this text"); });
  if (const std::optional<Dataset> dataset = Reuse(dir, cache_dir, reporter)) return *dataset;
  if (fs::exists(dir)) note(dir.string() + " is damaged; preparing it again");
  Dataset dataset;
  try {
    const WorkFolder work{staging.work(), stamp.name() + validation_stamp.name(), threads};
    dataset =
        WriteManifest(staging.result(), WriteDataset(recipe, work, staging.result(), reporter));
  } catch (const BadInput&) {
    throw;
  } catch (const std::exception&) {
    staging.KeepWork();  // A full disk, say.
    throw;
  }
  if (Stamp(cache_dir, recipe.corpus.files) != stamp ||
      Stamp(cache_dir, recipe.validation.files) != validation_stamp) {
    throw Error("the text changed while it was being read; try again once it is complete");
  }
  PublishEntry(staging, dir);
  dataset.dir = dir;
  return dataset;
}

std::vector<int64_t> LeadingTokens(const Dataset& dataset, const fs::path& text, int64_t count) {
  const TokenizerFile file = ReadTokenizerFile(dataset.dir);
  const Tokenizer tokenizer = LoadTokenizer(file);
  const int32_t end_of_text =
      *tokenizer.IdOf(ChooseEndOfText(tokenizer, file.path, ConfiguredEndOfText(file.path)));
  const Corpus corpus{{text}};
  CorpusReader reader(corpus, tokenizer);
  Encoder encoder(tokenizer);
  std::vector<int32_t> ids;
  bool after_document = false;
  while (std::ssize(ids) < count) {
    std::optional<Passage> passage = reader.Next();
    if (!passage) {
      throw BadInput(
          std::format("{}: only {} tokens of text, but {} are needed; name a longer text",
                      text.string(), ids.size(), count));
    }
    if (after_document) ids.push_back(end_of_text);
    after_document = passage->ends_document;
    ExtractText(corpus, *passage);
    try {
      encoder.Encode(passage->text, ids, passage->continues);
    } catch (const BadInput& error) {
      RefuseText(corpus, *passage, error.what());
    }
  }
  return {ids.begin(), ids.begin() + count};
}

}  // namespace ablate
