#include "client/data/hub/catalog.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

namespace ablate::hub {
namespace {

constexpr int64_t kMillion = 1'000'000;
constexpr int64_t kBillion = 1000 * kMillion;

constexpr std::string_view kFineWeb = "9bb295ddab0e05d785b879661af7260fed5140fc";
constexpr std::string_view kWikiText = "647234772b9554e208af6c826f23b99e3cac88c8";
constexpr std::string_view kSuperGlue = "3de24cf8022e94f4ee4b9d55a6f539891524d646";
constexpr std::string_view kTest = "test-00000-of-00001.parquet";
constexpr std::string_view kValidation = "validation-00000-of-00001.parquet";

// A corpus names its training split alone, since WikiText's test split is a task.
constexpr auto kSources = std::to_array<Source>({
    // Cerebras has withdrawn its own repository.
    {Kind::kCorpus, "slimpajama", "gmongaras/SlimPajama-627B_Reupload", "main", "data",
     "train-*.parquet", 627 * kBillion},
    {Kind::kCorpus, "fineweb", "HuggingFaceFW/fineweb", kFineWeb, "sample/100BT", "*.parquet",
     100 * kBillion},
    {Kind::kCorpus, "fineweb-10bt", "HuggingFaceFW/fineweb", kFineWeb, "sample/10BT", "*.parquet",
     10 * kBillion},
    {Kind::kCorpus, "wikitext", "EleutherAI/wikitext_document_level", kWikiText,
     "wikitext-103-raw-v1", "wikitext-103-raw-v1-train.parquet", 100 * kMillion, "page"},

    {.kind = Kind::kTokenizer,
     .name = "pythia",
     .repository = "EleutherAI/pythia-70m",
     .revision = "a39f36b100fe8a5377810d56c3f4789b9c53ac42",
     .files = "tokenizer.json",
     .vocabulary = 50'277},
    {.kind = Kind::kTokenizer,
     .name = "gpt2",
     .repository = "openai-community/gpt2",
     .revision = "607a30d783dfa663caf39e06633721c8d4cfcd7e",
     .files = "tokenizer.json",
     .vocabulary = 50'257},

    {Kind::kTask, "arc_easy", "allenai/ai2_arc", "210d026faf9955653af8916fad021475a3f00453",
     "ARC-Easy", kTest},
    {Kind::kTask, "boolq", "aps/super_glue", kSuperGlue, "boolq", kValidation},
    {Kind::kTask, "copa", "aps/super_glue", kSuperGlue, "copa", kValidation},
    // The authors' repository has a script in place of the rows.
    {Kind::kTask, "piqa", "baber/piqa", "142f6d7367fd9877f0fb3b5734ea6a545f54cdd1", "",
     "piqa_validation.parquet"},
    {Kind::kTask, "sciq", "allenai/sciq", "2c94ad3e1aafab77146f384e23536f97a4849815", "data",
     kTest},
    {Kind::kTask, "rte", "nyu-mll/glue", "bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c", "rte",
     kValidation},
    {Kind::kTask, "hellaswag", "Rowan/hellaswag", "218ec52e09a7e7462a5400043bb9a69a41d06b76",
     "data", kValidation},
    {Kind::kTask, "wikitext", "EleutherAI/wikitext_document_level", kWikiText, "wikitext-2-raw-v1",
     "wikitext-2-raw-v1-test.parquet"},
    {Kind::kTask, "lambada_openai", "EleutherAI/lambada_openai",
     "900124bf3b8235c6daf21033af9948b3f07346c4", "default/test", "default.parquet"},
});

}  // namespace

std::span<const Source> Sources() { return kSources; }

std::vector<std::string> NamesOf(Kind kind) {
  std::vector<std::string> names;
  for (const Source& source : kSources) {
    if (source.kind == kind) names.emplace_back(source.name);
  }
  return names;
}

const Source* FindSource(Kind kind, std::string_view name) {
  for (const Source& source : kSources) {
    if (source.kind == kind && source.name == name) return &source;
  }
  return nullptr;
}

void Merge(const Request& request, std::vector<Request>& requests) {
  const auto earlier = std::ranges::find(requests, request.source, &Request::source);
  if (earlier == requests.end()) {
    requests.push_back(request);
  } else {
    earlier->tokens = std::max(earlier->tokens, request.tokens);
  }
}

std::string FetchCommand(const std::vector<Request>& requests) {
  std::string names;
  std::string tasks;  // All of them, which are small.
  std::string amount;
  std::string further;  // A command takes one amount.
  for (const Request& request : requests) {
    const Source& source = *request.source;
    if (source.kind == Kind::kTask) {
      tasks = std::format(" {}", kAllTasks);
    } else if (source.has_parts() && !amount.empty()) {
      further += " && " + FetchCommand({request});
    } else {
      names += std::format(" {}", source.name);
      if (source.has_parts()) amount = " --tokens " + ShortCount(request.tokens);
    }
  }
  return "ablate data fetch" + names + tasks + amount + further;
}

std::string ShortCount(int64_t count) {
  for (const auto& [unit, letter] : {std::pair{kBillion, 'B'}, std::pair{kMillion, 'M'}}) {
    if (count >= unit && count % (unit / 100) == 0) {
      return std::format("{}{}", static_cast<double>(count) / static_cast<double>(unit), letter);
    }
  }
  return std::to_string(count);
}

}  // namespace ablate::hub
