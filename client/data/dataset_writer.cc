#include "client/data/dataset_writer.h"

#include <algorithm>
#include <format>
#include <optional>
#include <utility>
#include <vector>

#include "ablate/token_shard.h"
#include "client/data/dataset_folder.h"
#include "client/data/document_store.h"
#include "client/data/hold_out.h"
#include "client/data/pipeline.h"
#include "client/data/shard_pair.h"
#include "client/data/shuffle.h"
#include "common/base/error.h"
#include "common/base/threads.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// One thread decompresses gzip about as fast as this many tokenize its text.
constexpr int kThreadsALane = 4;
constexpr int kMostLanes = 64;
constexpr int kFaultsShown = 10;

std::string Describe(const Corpus& corpus) {
  if (corpus.files.size() == 1) return corpus.files[0];
  return std::format("{} files", corpus.files.size());
}

int64_t StoredBytes(const Corpus& corpus) {
  int64_t bytes = 0;
  for (const fs::path& file : corpus.files) bytes += static_cast<int64_t>(fs::file_size(file));
  return bytes;
}

// The number of lanes is settled by the first attempt, in the name of a file.
int OpenWork(const WorkFolder& work, int64_t files) {
  const auto plan = [&](int lanes) {
    return work.folder / std::format("{}-in-{}-lanes", work.files_stamp, lanes);
  };
  for (int lanes = 1; lanes <= kMostLanes; ++lanes) {
    if (fs::exists(plan(lanes))) return lanes;
  }
  fs::remove_all(work.folder);
  fs::create_directory(work.folder);
  const int wanted = std::min((work.threads + kThreadsALane - 1) / kThreadsALane, kMostLanes);
  const auto lanes = static_cast<int>(std::min<int64_t>(wanted, files));
  WriteFileAtomically(plan(lanes), "");
  return lanes;
}

// Each file goes to the lane that has the fewest bytes so far.
std::vector<Lane> DivideFiles(const Corpus& corpus, int count) {
  Corpus without_files = corpus;
  without_files.files.clear();
  std::vector<Lane> lanes(count, {.corpus = without_files});
  std::vector<uintmax_t> bytes(count);
  for (const fs::path& file : corpus.files) {
    const auto lightest = std::ranges::min_element(bytes);
    *lightest += fs::file_size(file);
    lanes[lightest - bytes.begin()].corpus.files.push_back(file);
  }
  return lanes;
}

TokenizerFile LearnTokenizer(const DatasetRecipe& recipe, const WorkFolder& work,
                             const Reporter& reporter) {
  const fs::path learned = work.folder / kTokenizerFile;
  if (!fs::exists(learned)) {
    reporter.note(std::format("Learning a vocabulary of {} from {}", recipe.train_bpe,
                              Describe(recipe.corpus)));
    ProgressNotes progress(reporter, "read", StoredBytes(recipe.corpus), {});
    int64_t read = 0;
    const Lane lane{.corpus = recipe.corpus, .on_batch = [&](Bookmark, int64_t bytes) {
                      progress.Add({.work = bytes - std::exchange(read, bytes)});
                    }};
    const Tokenizer untrained = LoadTokenizer({kTokenizerFile, TokenizerJson({})});
    const WordCounts words = CountWords(lane, untrained, work.threads);
    WriteFileAtomically(learned, TokenizerJson(LearnMerges(words, recipe.train_bpe)));
  }
  return {kTokenizerFile, ReadFile(learned)};
}

void Tokenize(const Corpus& corpus, const Tokenizer& tokenizer, std::span<DocumentStore> stores,
              int threads, const Reporter& reporter) {
  std::vector<ProgressNotes::Amount> reported;
  ProgressNotes::Amount earlier;
  for (const DocumentStore& store : stores) {
    reported.push_back({store.state().bytes_read, store.state().tokens()});
    earlier = {earlier.work + reported.back().work, earlier.tokens + reported.back().tokens};
  }
  reporter.note("Tokenizing " + Describe(corpus));
  if (earlier.tokens > 0) reporter.note(std::format("Resuming after {} tokens", earlier.tokens));

  struct Notes {
    Mutex mutex;
    ProgressNotes progress ABLATE_GUARDED_BY(mutex);
    int faults ABLATE_GUARDED_BY(mutex) = 0;
  } notes{.progress = ProgressNotes(reporter, "tokenized", StoredBytes(corpus), earlier)};
  std::vector<Lane> lanes = DivideFiles(corpus, static_cast<int>(stores.size()));
  for (size_t i = 0; i < lanes.size(); ++i) {
    DocumentStore& store = stores[i];
    lanes[i].start = store.state().bookmark;
    lanes[i].on_ids = [&](std::span<const int32_t> ids, bool ends) { store.Append(ids, ends); };
    lanes[i].on_skipped = [&](const Passage& fault) {
      store.CountSkipped(fault);
      const MutexLock lock(notes.mutex);
      if (notes.faults == kFaultsShown) return;
      ++notes.faults;
      reporter.note("Skipping " + fault.text);
    };
    lanes[i].on_batch = [&, &last = reported[i]](Bookmark bookmark, int64_t bytes) {
      store.Reach(bookmark, bytes);
      const MutexLock lock(notes.mutex);
      notes.progress.Add({bytes - last.work, store.state().tokens() - last.tokens});
      last = {bytes, store.state().tokens()};
    };
  }
  TokenizeLanes(lanes, tokenizer, threads);
  for (DocumentStore& store : stores) store.Save();
}

// A corpus's documents, tokenized and shuffled in a folder of work.
class TokenizedCorpus {
 public:
  TokenizedCorpus(const Corpus& corpus, const Tokenizer& tokenizer, int32_t end_of_text,
                  const WorkFolder& work, int lanes, const Reporter& reporter) {
    stores_.reserve(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      stores_.emplace_back(work.folder, lane, tokenizer.vocabulary(), end_of_text);
    }
    Tokenize(corpus, tokenizer, stores_, work.threads, reporter);
    shuffle_.emplace(stores_, work.folder);
  }

  Shuffle& shuffle() { return *shuffle_; }

  int64_t tokens() const {
    int64_t tokens = 0;
    for (const DocumentStore& store : stores_) tokens += store.state().tokens();
    return tokens;
  }

  void AddSkipped(DocumentCounts& counts) const {
    for (const DocumentStore& store : stores_) {
      counts.skipped_rows += store.state().skipped_rows;
      counts.skipped_files += store.state().skipped_files;
    }
  }

 private:
  std::vector<DocumentStore> stores_;
  std::optional<Shuffle> shuffle_;
};

// Returns the number of documents that end within the first `tokens` ids, which `shards` gets.
int64_t WriteValidationFiles(Shuffle& shuffle, int64_t tokens, int32_t end_of_text,
                             ShardPair& shards) {
  int64_t documents = 0;
  shuffle.HoldOutSpans(0, {});
  shuffle.ReadRest([&](Symbols ids) {
    ids = ids.first(std::min(tokens, std::ssize(ids)));
    tokens -= std::ssize(ids);
    documents += std::ranges::count(ids, end_of_text);
    shards.AddValidation(ids);
  });
  return documents;
}

// Holds `held_out` ids out for validation first. Returns the number of documents that it wrote.
int64_t WriteTraining(Shuffle& shuffle, int64_t held_out, int64_t validation_tokens,
                      ShardPair& shards, const Reporter& reporter) {
  const Shuffle::Totals totals =
      shuffle.HoldOutSpans(held_out, [&](Symbols ids) { shards.AddValidation(ids); });
  if (totals.copies_left_out > 0) {
    reporter.note(std::format("Copies of validation documents, left out of training: {}",
                              totals.copies_left_out));
  }
  reporter.note(std::format("Writing {} tokens for training and {} for validation",
                            totals.tokens - held_out, validation_tokens));
  ProgressNotes progress(reporter, "written", totals.tokens - held_out, {});
  shuffle.ReadRest([&](Symbols ids) {
    shards.AddTraining(ids);
    progress.Add({.work = std::ssize(ids)});
  });
  return totals.documents - shards.Commit(reporter);
}

}  // namespace

DocumentCounts WriteDataset(const DatasetRecipe& recipe, const WorkFolder& work,
                            const fs::path& folder, const Reporter& reporter) {
  const int lanes = OpenWork(work, std::ssize(recipe.corpus.files));
  const TokenizerFile file =
      recipe.train_bpe > 0 ? LearnTokenizer(recipe, work, reporter) : recipe.tokenizer;
  const Tokenizer tokenizer = LoadTokenizer(file);
  if (tokenizer.vocabulary() < recipe.train_bpe) {
    reporter.note(
        std::format("The text is enough for a vocabulary of only {}", tokenizer.vocabulary()));
  }
  const std::string end_of_text =
      ChooseEndOfText(tokenizer, file.path, recipe.configured_end_of_text);
  const int32_t end_id = *tokenizer.IdOf(end_of_text);

  DocumentCounts counts;
  // First, since these files are few and may turn out too short.
  std::optional<TokenizedCorpus> named;
  int64_t validation = 0;
  if (!recipe.validation.files.empty()) {
    const WorkFolder apart{.folder = work.folder / "validation", .threads = work.threads};
    fs::create_directory(apart.folder);
    named.emplace(recipe.validation, tokenizer, end_id, apart, 1, reporter);
    named->AddSkipped(counts);
    validation = TokensOfValidationFiles(
        recipe.validation_tokens.value_or(std::min(named->tokens(), kMostValidationByDefault)),
        named->tokens(), recipe.validation.files.front());
  }
  TokenizedCorpus text(recipe.corpus, tokenizer, end_id, work, lanes, reporter);
  text.AddSkipped(counts);
  NoteSkipped(counts, reporter);
  if (!named) {
    const int64_t original = text.shuffle().original_tokens();
    validation = ValidationTokens(
        recipe.validation_tokens, original,
        Describe(recipe.corpus) + (original < text.tokens() ? ", without copies" : ""));
  } else if (text.tokens() == 0) {
    throw BadInput(Describe(recipe.corpus) + ": there is no text to train on; add some");
  }

  const bool whole_ends = named && validation == named->tokens();
  ShardPair shards(folder, tokenizer.vocabulary(), HeldOutText(validation, end_id, whole_ends));
  if (named) counts.documents = WriteValidationFiles(named->shuffle(), validation, end_id, shards);
  counts.documents +=
      WriteTraining(text.shuffle(), named ? 0 : validation, validation, shards, reporter);
  WriteTokenizerFiles(file, end_of_text, folder);
  return counts;
}

}  // namespace ablate
