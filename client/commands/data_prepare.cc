#include "client/commands/data_prepare.h"

#include <iostream>

#include "client/commands/tokenize.h"
#include "client/data/dataset_folder.h"
#include "client/data/reader/corpus_files.h"
#include "client/render/console_reporter.h"
#include "client/render/note.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"

namespace ablate {

void DataPrepareCommand(const DataPrepareOptions& options) {
  if (options.tokenizer.empty() == (options.train_bpe == 0)) {
    throw BadInput("give either --tokenizer with a tokenizer.json, or --train-bpe with a size");
  }
  const Reporter reporter = ConsoleReporter();
  std::vector<FileList> lists;
  lists.reserve(options.inputs.size());
  for (const std::string& input : options.inputs) lists.push_back(ListFiles(input, {}));
  const CorpusFiles files = SortCorpusFiles(lists, Content::kText, reporter.note);
  DatasetRequest request{.files = files.train,
                         .validation_files = files.validation,
                         .field = options.field,
                         .tokenizer = FindTokenizer(options.tokenizer),
                         .train_bpe = options.train_bpe,
                         .skip_bad = options.skip_bad,
                         .threads = options.threads};
  if (options.validation_tokens > 0) request.validation_tokens = options.validation_tokens;
  if (!options.out.empty()) CheckOutputFolder(options.out);

  const std::filesystem::path cache = DefaultCacheDirectory();
  const Dataset dataset = PrepareDataset(request, cache, reporter.note, reporter.live);
  PrintDataset(options.out.empty() ? dataset : CopyDataset(dataset, options.out, cache),
               options.format);
}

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

}  // namespace ablate
