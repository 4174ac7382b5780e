#include "client/commands/data_prepare.h"

#include <iostream>
#include <limits>

#include "client/commands/tokenize.h"
#include "client/data/dataset_folder.h"
#include "client/data/reader/corpus_files.h"
#include "client/render/console_reporter.h"
#include "client/render/note.h"
#include "client/usage/options.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"

namespace ablate {
namespace {

constexpr int kMostThreads = 4096;

constexpr CommandHelp kDataPrepareHelp = {
    "data prepare", "Turn text into token shards",
    R"(Reads text, JSON, CSV, Parquet and Arrow, and shuffles the documents. A test
split is left out. Without a validation split, some text is held out. A sweep
with the same text and settings reuses the result. If it is interrupted, run it
again and it resumes.)",
    R"(  ablate data prepare c4/ --tokenizer pythia/tokenizer.json
  ablate data prepare 'code/*.parquet' --field content --train-bpe 8192 --out ds)"};

void DataPrepareCommand(Arguments& arguments) {
  std::vector<std::string> inputs;  // Files, folders or globs.
  std::string field = "text";
  std::filesystem::path tokenizer;
  int train_bpe = 0;
  int validation_tokens = 0;  // 0 is the default.
  bool skip_bad = false;
  int threads = 0;
  std::filesystem::path out;  // May be empty.
  Format format = Format::kTable;
  AddCorpus(arguments, inputs, field);
  arguments.Add({"--tokenizer", "FILE", "A Hugging Face tokenizer.json"}, tokenizer);
  arguments.AddNumber({"--train-bpe", "N", "Learn a vocabulary of this size instead"}, train_bpe,
                      257, 1 << 20);
  AddValidationTokens(arguments, validation_tokens);
  arguments.AddSwitch("--skip-bad", "Skip and count bad rows and damaged files", skip_bad);
  arguments.Add({"--out", "DIR", "Also put it in a folder, for a sweep's data.dataset"}, out);
  arguments.AddNumber({"--threads", "N", "One for each core by default"}, threads, 1, kMostThreads);
  AddFormat(arguments, format);
  arguments.Parse();

  if (tokenizer.empty() == (train_bpe == 0)) {
    throw BadInput("give either --tokenizer with a tokenizer.json, or --train-bpe with a size");
  }
  const Reporter reporter = ConsoleReporter();
  std::vector<FileList> lists;
  lists.reserve(inputs.size());
  for (const std::string& input : inputs) lists.push_back(ListFiles(input, {}));
  const CorpusFiles files = SortCorpusFiles(lists, Content::kText, reporter.note);
  DatasetRequest request{.files = files.train,
                         .validation_files = files.validation,
                         .field = field,
                         .tokenizer = FindTokenizer(tokenizer),
                         .train_bpe = train_bpe,
                         .skip_bad = skip_bad,
                         .threads = threads};
  if (validation_tokens > 0) request.validation_tokens = validation_tokens;
  if (!out.empty()) CheckOutputFolder(out);

  const std::filesystem::path cache = DefaultCacheDirectory();
  const Dataset dataset = PrepareDataset(request, cache, reporter.note, reporter.live);
  PrintDataset(out.empty() ? dataset : CopyDataset(dataset, out, cache), format);
}

const Subcommand kDataPrepareCommand(Group::kText, 1, kDataPrepareHelp, DataPrepareCommand);

}  // namespace

void PrintDataset(const Dataset& dataset, Format format) {
  ShowLiveLines({});
  Table table{.columns = {"dir", "documents", "train_tokens", "validation_tokens", "vocabulary"},
              .rows = {{dataset.dir.string(), dataset.counts.documents, dataset.train_tokens,
                        dataset.validation_tokens, dataset.vocabulary}}};
  // People have had the skips in a note, and have no use for a digest.
  if (format != Format::kTable) {
    table.columns.insert(table.columns.end(), {"skipped_rows", "skipped_files", "digest"});
    table.rows[0].insert(table.rows[0].end(), {dataset.counts.skipped_rows,
                                               dataset.counts.skipped_files, dataset.digest});
  }
  Print(table, format, std::cout);
}

void AddValidationTokens(Arguments& arguments, int& tokens) {
  arguments.AddNumber({"--validation-tokens", "N", "The size of the validation shard"}, tokens, 2,
                      std::numeric_limits<int>::max());
}

}  // namespace ablate
