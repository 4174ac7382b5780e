// From text to token ids.

#include <limits>

#include "client/commands/data_import.h"
#include "client/commands/data_prepare.h"
#include "client/commands/tokenize.h"
#include "client/usage/commands.h"
#include "client/usage/options.h"

namespace ablate::usage {
namespace {

constexpr CommandHelp kTokenize = {
    "tokenize", "Turn text into token ids",
    R"(Prints a JSON array of ids for each document, with no special token added. A
text file is one document, and so is each row of a table or of JSON.)",
    "  ablate tokenize --tokenizer model/tokenizer.json notes.txt > ids.jsonl"};

constexpr CommandHelp kPrepare = {
    "data prepare", "Turn text into token shards",
    R"(Reads text, JSON, CSV, Parquet and Arrow, and shuffles the documents. A test
split is left out. Without a validation split, some text is held out. A sweep
with the same text and settings reuses the result. If it is interrupted, run it
again and it resumes.)",
    R"(  ablate data prepare c4/ --tokenizer pythia/tokenizer.json
  ablate data prepare 'code/*.parquet' --field content --train-bpe 8192 --out ds)"};

constexpr CommandHelp kImport = {
    "data import", "Make a dataset of another program's token files",
    R"(Joins .bin files of nanoGPT, llm.c or Megatron in their order. Those with "val"
in their names are for validation, unless --validation names others. A sweep
names the result as data.dataset.)",
    "  ablate data import nanoGPT/data/openwebtext --tokenizer gpt2/ --out owt"};

constexpr int kMostThreads = 4096;

void AddText(Arguments& arguments, std::vector<std::string>& inputs, std::string& field) {
  arguments.Add(Positional("INPUT", "Files, folders or globs"), inputs);
  arguments.Add({"--field", "NAME", "The text's field in a row; text by default"}, field);
}

void AddValidationTokens(Arguments& arguments, int& tokens) {
  arguments.AddNumber({"--validation-tokens", "N", "The size of the validation shard"}, tokens, 2,
                      std::numeric_limits<int>::max());
}

int Tokenize(Arguments& arguments) {
  TokenizeOptions options;
  arguments.Add({"--tokenizer", "FILE", "A Hugging Face tokenizer.json", true}, options.tokenizer);
  AddText(arguments, options.inputs, options.field);
  return ParseAndRun(arguments, TokenizeCommand, options);
}

int Prepare(Arguments& arguments) {
  DataPrepareOptions options;
  AddText(arguments, options.inputs, options.field);
  arguments.Add({"--tokenizer", "FILE", "A Hugging Face tokenizer.json"}, options.tokenizer);
  arguments.AddNumber({"--train-bpe", "N", "Learn a vocabulary of this size instead"},
                      options.train_bpe, 257, 1 << 20);
  AddValidationTokens(arguments, options.validation_tokens);
  arguments.AddSwitch("--skip-bad", "Skip and count bad rows and damaged files", options.skip_bad);
  arguments.Add({"--out", "DIR", "Also put it in a folder, for a sweep's data.dataset"},
                options.out);
  arguments.AddNumber({"--threads", "N", "One for each core by default"}, options.threads, 1,
                      kMostThreads);
  AddFormat(arguments, options.format);
  return ParseAndRun(arguments, DataPrepareCommand, options);
}

int Import(Arguments& arguments) {
  DataImportOptions options;
  arguments.Add(Positional("INPUT", "Token files, their folders, or globs"), options.inputs);
  arguments.Add({"--tokenizer", "FILE", "The tokenizer.json that gave the ids", true},
                options.tokenizer);
  arguments.Add({"--out", "DIR", "The dataset's folder", true}, options.out);
  arguments.Add({"--validation", "FILE", "A token file for validation; may be repeated"},
                options.validation);
  AddValidationTokens(arguments, options.validation_tokens);
  arguments.AddChoice("--bits", "Of an id in a file with no header", {"8", "16", "32", "64"},
                      [&](const std::string& bits) { options.bits = std::stoi(bits); });
  AddFormat(arguments, options.format);
  return ParseAndRun(arguments, DataImportCommand, options);
}

}  // namespace

std::vector<Subcommand> TextCommands() {
  return {{kPrepare, Prepare}, {kImport, Import}, {kTokenize, Tokenize}};
}

}  // namespace ablate::usage
