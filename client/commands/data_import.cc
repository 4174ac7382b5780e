#include "client/commands/data_import.h"

#include "client/commands/data_prepare.h"
#include "client/commands/tokenize.h"
#include "client/data/import/import.h"
#include "client/render/console_reporter.h"
#include "common/base/cache_directory.h"

namespace ablate {
namespace {

std::vector<FileList> ListEach(const std::vector<std::string>& inputs) {
  std::vector<FileList> lists;
  lists.reserve(inputs.size());
  for (const std::string& input : inputs) lists.push_back(ListTokenFiles(input));
  return lists;
}

}  // namespace

void DataImportCommand(const DataImportOptions& options) {
  const Reporter reporter = ConsoleReporter();
  ImportRequest request{.files = SortTokenFiles(ListEach(options.inputs),
                                                ListEach(options.validation), reporter.note),
                        .tokenizer = FindTokenizer(options.tokenizer),
                        .bare_bits = options.bits};
  if (options.validation_tokens > 0) request.validation_tokens = options.validation_tokens;
  PrintDataset(ImportDataset(request, options.out, DefaultCacheDirectory(), reporter),
               options.format);
}

}  // namespace ablate
