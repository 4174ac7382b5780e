#include "client/commands/tokenize.h"

#include <iostream>
#include <span>

#include "client/data/dataset.h"
#include "client/data/hub/shelf.h"
#include "client/data/pipeline.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/cache_directory.h"
#include "common/base/cores.h"
#include "common/base/error.h"

namespace ablate {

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

void TokenizeCommand(const TokenizeOptions& options) {
  Corpus corpus{.field = options.field};
  for (const std::string& input : options.inputs) {
    for (auto& file : ListTextFiles(input == "-" ? "/dev/stdin" : input, {})) {
      corpus.files.push_back(std::move(file));
    }
  }
  const Tokenizer tokenizer =
      LoadTokenizer(ReadTokenizerFile(FindTokenizer(options.tokenizer)), UnknownToken::kAllowed);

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

}  // namespace ablate
