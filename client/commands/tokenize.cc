#include "client/commands/tokenize.h"

#include <iostream>
#include <span>

#include "client/data/dataset.h"
#include "client/data/hub/shelf.h"
#include "client/data/pipeline.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "client/usage/options.h"
#include "common/base/cache_directory.h"
#include "common/base/cores.h"
#include "common/base/error.h"

namespace ablate {
namespace {

constexpr CommandHelp kTokenizeHelp = {
    "tokenize", "Turn text into token ids",
    R"(Prints a JSON array of ids for each document, with no special token added. A
text file is one document, and so is each row of a table or of JSON.)",
    "  ablate tokenize --tokenizer model/tokenizer.json notes.txt > ids.jsonl"};

void TokenizeCommand(Arguments& arguments) {
  std::filesystem::path tokenizer_file;
  std::vector<std::string> inputs;
  std::string field = "text";
  arguments.Add({"--tokenizer", "FILE", "A Hugging Face tokenizer.json", true}, tokenizer_file);
  AddCorpus(arguments, inputs, field);
  arguments.Parse();

  Corpus corpus{.field = field};
  for (const std::string& input : inputs) {
    for (auto& file : ListTextFiles(input == "-" ? "/dev/stdin" : input, {})) {
      corpus.files.push_back(std::move(file));
    }
  }
  const Tokenizer tokenizer =
      LoadTokenizer(ReadTokenizerFile(FindTokenizer(tokenizer_file)), UnknownToken::kAllowed);

  bool first = true;
  std::string text;
  TokenizeCorpus(corpus, tokenizer, UsableCores(), [&](std::span<const int32_t> ids, bool ends) {
    text.clear();
    for (const int32_t id : ids) {
      text += first ? '[' : ',';
      text += std::to_string(id);
      first = false;
    }
    if (ends) {
      text += first ? "[]\n" : "]\n";
      first = true;
    }
    std::cout << text;
  });
}

const Subcommand kTokenizeCommand(Group::kText, 3, kTokenizeHelp, TokenizeCommand);

}  // namespace

std::filesystem::path FindTokenizer(const std::filesystem::path& given) {
  const hub::Source* known = hub::FindSource(hub::Kind::kTokenizer, given.native());
  if (known == nullptr || std::filesystem::exists(given)) return given;
  const auto files = hub::Shelf(DefaultCacheDirectory()).Find({known});
  if (!files) {
    throw BadInput("the tokenizer " + given.string() + " is not fetched yet; run `" +
                   hub::FetchCommand({{known}}) + "`");
  }
  return files->front();
}

void AddCorpus(Arguments& arguments, std::vector<std::string>& inputs, std::string& field) {
  arguments.Add(Positional("INPUT", "Files, folders or globs"), inputs);
  arguments.Add({"--field", "NAME", "The text's field in a row; text by default"}, field);
}

}  // namespace ablate
