#include "client/data/import/import.h"

#include <algorithm>
#include <format>
#include <string>

#include "client/data/dataset_folder.h"
#include "client/data/hold_out.h"
#include "client/data/reader/megatron_index.h"
#include "client/data/reader/token_file.h"
#include "client/data/shard_pair.h"
#include "common/base/error.h"
#include "common/base/text/faults.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kIdsShown = 24;
constexpr int64_t kZerosInAHole = 8192;

// The ids of several files, one after another.
class JoinedFiles {
 public:
  JoinedFiles(const std::vector<fs::path>& paths, int bare_bits, int64_t vocabulary)
      : vocabulary_(vocabulary) {
    for (const fs::path& path : paths) {
      size_ += files_.emplace_back(DescribeTokenFile(path, bare_bits)).size;
    }
  }

  int64_t size() const { return size_; }

  // Throws BadInput for a stretch that was never written.
  void Read(int64_t first, int64_t count, const IdsSink& sink) const {
    for (const TokenFile& file : files_) {
      const int64_t here = std::min(count, file.size - first);
      if (here > 0) ReadOne(file, first, here, sink);
      count -= std::max<int64_t>(here, 0);
      first = std::max<int64_t>(first - file.size, 0);
    }
  }

 private:
  void ReadOne(const TokenFile& file, int64_t position, int64_t count, const IdsSink& sink) const {
    const auto is_written = [](int32_t id) { return id != 0; };
    int64_t zeros_before = 0;
    ReadTokenFile(file, position, count, vocabulary_, [&](Symbols ids) {
      const int64_t leading = std::ranges::find_if(ids, is_written) - ids.begin();
      const int64_t hole = zeros_before + leading >= kZerosInAHole
                               ? -zeros_before
                               : std::ranges::search_n(ids, kZerosInAHole, 0).begin() - ids.begin();
      if (hole < std::ssize(ids)) {
        throw BadInput(std::format(
            "{}: {} or more ids from position {} on are all 0, so that part was never written; "
            "write the file again",
            file.path.string(), kZerosInAHole, position + hole));
      }
      if (leading < std::ssize(ids)) zeros_before = 0;
      zeros_before += std::find_if(ids.rbegin(), ids.rend(), is_written) - ids.rbegin();
      position += std::ssize(ids);
      sink(ids);
    });
  }

  std::vector<TokenFile> files_;
  int64_t vocabulary_;
  int64_t size_ = 0;
};

// Ids fit any vocabulary that is large enough, so only a reader can tell that it is the right one.
void ShowStart(const JoinedFiles& files, const fs::path& first, const Tokenizer& tokenizer,
               const Reporter& reporter) {
  const std::vector<std::string> bytes = tokenizer.BytesById();
  std::string text;
  files.Read(0, std::min(kIdsShown, files.size()), [&](Symbols ids) {
    for (const int32_t id : ids) text += bytes[id];
  });
  std::ranges::replace(text, '\n', ' ');
  reporter.note("With this tokenizer " + first.string() + " starts: " + Shorten(text));
}

// nanoGPT writes a meta.pkl for ids of single characters, which are the first of any vocabulary.
void RefuseCharacterIds(const JoinedFiles& files, const fs::path& first, int64_t vocabulary) {
  const fs::path meta = first.parent_path() / "meta.pkl";
  if (!fs::exists(meta) || ReadFile(meta).find("stoi") == std::string::npos) return;
  int32_t largest = 0;
  files.Read(0, std::min<int64_t>(files.size(), 1 << 20),
             [&](Symbols ids) { largest = std::max(largest, std::ranges::max(ids)); });
  if (largest >= vocabulary / 4) return;
  throw BadInput(
      first.string() +
      ": its meta.pkl says that these are nanoGPT's ids of single characters, which this "
      "tokenizer did not give; use `ablate data prepare` on the text");
}

// Calls `visit(first, stretch)` for each stretch of the ids, in order.
template <typename Visit>
void ForEachStretch(int64_t total, int64_t held_out, const Visit& visit) {
  HoldOut hold_out(total, held_out);
  for (int64_t first = 0; first < total;) {
    const HoldOut::Stretch stretch = hold_out.Next(total - first);
    visit(first, stretch);
    first += stretch.size;
  }
}

}  // namespace

FileList ListTokenFiles(const std::string& pattern) {
  FileList list = ListFiles(pattern, {});
  // Such a folder also has the script and the text that the ids came from.
  if (fs::is_directory(pattern)) {
    std::erase_if(list.files, [](const fs::path& file) { return file.extension() != ".bin"; });
    if (list.files.empty()) throw BadInput("there are no .bin files in " + pattern);
  }
  return list;
}

CorpusFiles SortTokenFiles(std::vector<FileList> lists, const std::vector<FileList>& validation,
                           const LineSink& note) {
  std::vector<fs::path> named;
  for (const FileList& list : validation) {
    if (list.files.empty()) RefuseOwnFile(list.left_out.front());
    named.insert(named.end(), list.files.begin(), list.files.end());
  }
  std::vector<fs::path> all = named;
  for (const FileList& list : lists) all.insert(all.end(), list.files.begin(), list.files.end());
  // An index is read with its file.
  const auto is_index = [&](fs::path file) {
    return file.extension() == ".idx" && IsMegatronIndex(file) &&
           std::ranges::count(all, file.replace_extension(".bin")) > 0;
  };
  std::erase_if(named, is_index);
  for (FileList& list : lists) std::erase_if(list.files, is_index);
  return SortCorpusFiles(lists, Content::kTokens, note, named);
}

Dataset ImportDataset(const ImportRequest& request, const fs::path& out, const fs::path& cache_dir,
                      const Reporter& reporter) {
  CheckOutputFolder(out);
  const TokenizerFile tokenizer_file = ReadTokenizerFile(request.tokenizer);
  const Tokenizer tokenizer = LoadTokenizer(tokenizer_file);
  const std::string end_of_text =
      ChooseEndOfText(tokenizer, tokenizer_file.path, ConfiguredEndOfText(tokenizer_file.path));
  const int32_t end_id = *tokenizer.IdOf(end_of_text);
  const int64_t vocabulary = tokenizer.vocabulary();
  const JoinedFiles train(request.files.train, request.bare_bits, vocabulary);
  const JoinedFiles validation(request.files.validation, request.bare_bits, vocabulary);
  const fs::path& first_file = request.files.train.front();
  RefuseCharacterIds(train, first_file, vocabulary);
  ShowStart(train, first_file, tokenizer, reporter);

  const bool holds_out = request.files.validation.empty();
  if (holds_out) reporter.note("No file is for validation, so spans of the others are held out");
  const int64_t held_out =
      holds_out ? ValidationTokens(request.validation_tokens, train.size(), first_file) : 0;
  const int64_t named =
      holds_out ? 0
                : TokensOfValidationFiles(request.validation_tokens.value_or(validation.size()),
                                          validation.size(), request.files.validation.front());

  return PlaceDataset(out, cache_dir, [&](const fs::path& folder) {
    ProgressNotes progress(reporter, "imported", train.size() + named, {});
    DocumentCounts counts;
    ShardPair shards(folder, vocabulary,
                     HeldOutText(held_out + named, end_id, /*whole_ends=*/!holds_out));
    const auto copy = [&](const JoinedFiles& files, int64_t first, int64_t count, bool validates) {
      files.Read(first, count, [&](Symbols ids) {
        validates ? shards.AddValidation(ids) : shards.AddTraining(ids);
        counts.documents += std::ranges::count(ids, end_id);
        progress.Add({std::ssize(ids), std::ssize(ids)});
      });
    };
    copy(validation, 0, named, true);
    for (const bool validates : {true, false}) {
      ForEachStretch(train.size(), held_out, [&](int64_t first, HoldOut::Stretch stretch) {
        if (stretch.validation == validates) copy(train, first, stretch.size, validates);
      });
    }
    counts.documents -= shards.Commit(reporter);
    WriteTokenizerFiles(tokenizer_file, end_of_text, folder);
    return WriteManifest(folder, counts);
  });
}

}  // namespace ablate
