#include "client/commands/data_prepare.h"
#include "client/commands/tokenize.h"
#include "client/data/import/import.h"
#include "client/render/console_reporter.h"
#include "client/usage/options.h"
#include "common/base/cache_directory.h"

namespace ablate {
namespace {

std::vector<FileList> ListEach(const std::vector<std::string>& inputs) {
  std::vector<FileList> lists;
  lists.reserve(inputs.size());
  for (const std::string& input : inputs) lists.push_back(ListTokenFiles(input));
  return lists;
}

constexpr CommandHelp kDataImportHelp = {
    "data import", "Make a dataset of another program's token files",
    R"(Joins .bin files of nanoGPT, llm.c or Megatron in their order. Those with "val"
in their names are for validation, unless --validation names others. A sweep
names the result as data.dataset.)",
    "  ablate data import nanoGPT/data/openwebtext --tokenizer gpt2/ --out owt"};

void DataImportCommand(Arguments& arguments) {
  // Files, globs, or folders, which stand for their .bin files.
  std::vector<std::string> inputs;
  std::vector<std::string> validation;
  std::filesystem::path tokenizer;
  int validation_tokens = 0;  // 0 is the default.
  int bits = 0;               // Likewise.
  std::filesystem::path out;
  Format format = Format::kTable;
  arguments.Add(Positional("INPUT", "Token files, their folders, or globs"), inputs);
  arguments.Add({"--tokenizer", "FILE", "The tokenizer.json that gave the ids", true}, tokenizer);
  arguments.Add({"--out", "DIR", "The dataset's folder", true}, out);
  arguments.Add({"--validation", "FILE", "A token file for validation; may be repeated"},
                validation);
  AddValidationTokens(arguments, validation_tokens);
  arguments.AddChoice("--bits", "Of an id in a file with no header", {"8", "16", "32", "64"},
                      [&](const std::string& choice) { bits = std::stoi(choice); });
  AddFormat(arguments, format);
  arguments.Parse();

  const Reporter reporter = ConsoleReporter();
  ImportRequest request{
      .files = SortTokenFiles(ListEach(inputs), ListEach(validation), reporter.note),
      .tokenizer = FindTokenizer(tokenizer),
      .bare_bits = bits};
  if (validation_tokens > 0) request.validation_tokens = validation_tokens;
  PrintDataset(ImportDataset(request, out, DefaultCacheDirectory(), reporter), format);
}

const Subcommand kDataImportCommand(Group::kText, 2, kDataImportHelp, DataImportCommand);

}  // namespace
}  // namespace ablate
