#include <algorithm>
#include <format>
#include <functional>
#include <iostream>
#include <optional>
#include <utility>

#include "client/data/hub/fetch.h"
#include "client/render/console_reporter.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/sweep/plan.h"
#include "client/sweep/settings.h"
#include "client/usage/options.h"
#include "common/base/cache_directory.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate {
namespace {

struct DataFetchOptions {
  std::vector<std::string> names;      // Of corpora, tokenizers and tasks, or a sweep's file.
  std::string tokens;                  // Such as "15B".
  std::vector<std::string> overrides;  // Of the sweep files.
  int retries = 6;
  bool dry_run = false;
  Format format = Format::kTable;
};

int64_t ReadTokens(const std::string& text) {
  const Location where{std::make_shared<const std::string>("--tokens")};
  return ReadCount({Node::Kind::kScalar, where, text}, "the amount", 1, sweep::kMaxTokens);
}

// "wikitext" names a corpus and a task.
std::vector<const hub::Source*> SourcesNamed(const std::string& name) {
  std::vector<const hub::Source*> sources;
  if (name.find_first_of("/.") != name.npos) return sources;
  for (const hub::Source& source : hub::Sources()) {
    const bool in_group = source.kind == hub::Kind::kTask && Fold(name) == hub::kAllTasks;
    if (in_group || Fold(name) == Fold(source.name)) sources.push_back(&source);
  }
  return sources;
}

[[noreturn]] void RefuseName(const std::string& name) {
  std::vector<std::string> names;
  for (const hub::Source& source : hub::Sources()) {
    if (std::ranges::count(names, source.name) == 0) names.emplace_back(source.name);
  }
  names.emplace_back(hub::kAllTasks);
  throw BadInput(UnknownName("name", name, Nearest(name, names), names) + ", or a sweep's file");
}

int64_t AmountOf(const hub::Source& source, int64_t tokens) {
  if (!source.has_parts()) return 0;
  const std::string all = hub::ShortCount(source.tokens);
  if (tokens == 0) {
    throw BadInput(std::format("say how much of {} to fetch with --tokens, such as 1B; it has {}",
                               source.name, all));
  }
  if (tokens > source.tokens) Note(std::format("{} has only about {} tokens", source.name, all));
  return tokens;
}

std::vector<hub::Request> RequestsOf(const DataFetchOptions& options) {
  const int64_t tokens = options.tokens.empty() ? 0 : ReadTokens(options.tokens);
  std::vector<hub::Request> requests;
  bool has_corpus = false;
  bool has_sweep = false;
  for (const std::string& name : options.names) {
    const std::vector<const hub::Source*> sources = SourcesNamed(name);
    for (const hub::Source* source : sources) {
      hub::Merge({source, AmountOf(*source, tokens)}, requests);
      has_corpus = has_corpus || source->kind == hub::Kind::kCorpus;
    }
    if (!sources.empty()) continue;
    const bool is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    if (std::error_code ignored; !is_yaml && !std::filesystem::exists(name, ignored)) {
      RefuseName(name);
    }
    for (const hub::Request& request : sweep::MissingDownloads(name, options.overrides)) {
      hub::Merge(request, requests);
    }
    has_sweep = true;
  }
  if (tokens > 0 && !has_corpus) {
    throw BadInput("--tokens goes with a corpus's name; a sweep's amount is data.source_tokens");
  }
  if (!options.overrides.empty() && !has_sweep) throw BadInput("--set goes with a sweep's file");
  return requests;
}

// Each file gets a line, also in a log.
class DownloadMeter {
 public:
  // `done` and `total` are bytes, over all files.
  void Show(const hub::FetchedFile& file, int64_t done, int64_t total) {
    if (!meter_) {
      meter_.emplace(ConsoleReporter());
      done_at_start_ = done;
    }
    const auto bytes = [](auto count) { return ReadableBytes(static_cast<double>(count)); };
    const auto describe = [&](Seconds elapsed) {
      std::string line = std::format("{} of {}", bytes(done), bytes(total));
      if (elapsed.count() >= 1 && done > done_at_start_) {
        const double rate = static_cast<double>(done - done_at_start_) / elapsed.count();
        line += std::format(", {}/s, {} left", bytes(rate),
                            DurationLabel(Seconds(static_cast<double>(total - done) / rate)));
      }
      return std::format("{}: fetching {}/{}", line, file.path.parent_path().filename().string(),
                         file.path.filename().string());
    };
    meter_->Show(describe, /*at_once=*/std::exchange(file_, file.path) != file.path);
  }

 private:
  std::optional<ProgressMeter> meter_;
  std::filesystem::path file_;
  int64_t done_at_start_ = 0;
};

constexpr CommandHelp kDataFetchHelp = {
    "data fetch", "Download public corpora, tokenizers and tasks to the cache",
    R"(Corpora:     slimpajama, fineweb, fineweb-10bt, wikitext
Tokenizers:  pythia, gpt2
Tasks:       tasks for all nine, or one by its name

A sweep's file stands for all that it lacks. Every file is checked against its
digest, and the same command resumes after an interruption. HF_ENDPOINT names
a mirror of Hugging Face, HF_TOKEN is your token, and ABLATE_CACHE the folder.)",
    R"(  ablate data fetch pythia tasks
  ablate data fetch slimpajama --tokens 15B --dry-run
  ablate data fetch examples/paper/main.yaml)"};

void DataFetchCommand(Arguments& arguments) {
  constexpr int kMostRetries = 1000;
  DataFetchOptions options;
  arguments.Add(Positional("NAME", "A name from above, or a sweep's file"), options.names);
  arguments.Add({"--tokens", "N", "How much of a corpus, such as 15B; in whole files"},
                options.tokens);
  arguments.Add({"--set", "KEY=VALUE", "Overrides a sweep's setting; may be repeated"},
                options.overrides);
  arguments.AddNumber({"--retries", "N", "Further tries in a row after a failure; 6 by default"},
                      options.retries, 0, kMostRetries);
  arguments.AddSwitch("--dry-run", "List the files and their sizes, and download none",
                      options.dry_run);
  AddFormat(arguments, options.format);
  arguments.Parse();

  const std::vector<hub::Request> requests = RequestsOf(options);
  DownloadMeter meter;
  const std::vector<hub::FetchedFile> files =
      hub::Fetch(requests, {.cache_dir = DefaultCacheDirectory(),
                            .retries = options.retries,
                            .dry_run = options.dry_run,
                            .note = Note,
                            .progress = std::bind_front(&DownloadMeter::Show, &meter)});

  Table table{.columns = {"name", "state", "bytes", "path"}};
  int64_t new_files = 0;
  int64_t new_bytes = 0;
  for (const hub::FetchedFile& file : files) {
    const std::string state = file.was_cached ? "cached" : options.dry_run ? "missing" : "fetched";
    table.rows.push_back({std::string(file.source->name), state, file.bytes, file.path.string()});
    new_files += file.was_cached ? 0 : 1;
    new_bytes += file.was_cached ? 0 : file.bytes;
  }
  Note(new_files == 0 ? "Nothing is missing"
                      : std::format("{} {}, {}", options.dry_run ? "To fetch:" : "Fetched",
                                    Counted(new_files, "file"),
                                    ReadableBytes(static_cast<double>(new_bytes))));
  if (!files.empty() || options.format != Format::kTable) Print(table, options.format, std::cout);
}

const Subcommand kDataFetchCommand(Group::kText, 4, kDataFetchHelp, DataFetchCommand);

}  // namespace
}  // namespace ablate
