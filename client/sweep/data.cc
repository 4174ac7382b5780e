#include "client/sweep/data.h"

#include <algorithm>
#include <format>

#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "client/data/hub/shelf.h"
#include "client/data/prepared_dataset.h"
#include "client/data/pretrained_model.h"
#include "client/data/reader/corpus_files.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "client/sweep/probe_section.h"
#include "common/base/cache_directory.h"
#include "common/base/digest/digest.h"
#include "common/base/text/spelling.h"

namespace ablate::sweep {
namespace {

namespace fs = std::filesystem;

// Whole steps make 15B tokens 15,000,403,968.
int64_t ToThreeDigits(int64_t count) {
  int64_t unit = 1;
  while (count / unit >= 1000) unit *= 10;
  return (count + unit / 2) / unit * unit;
}

}  // namespace

DataChoice SweepData::Choose(const Settings& settings, const Location& file, int64_t run_tokens) {
  const Setting* origin =
      settings.FindLast({"data.text", "data.source", "data.dataset", "data.probe"});
  if (origin == nullptr) {
    file.Fail(
        "data.text is missing; name the files, folders or globs to train on, a public corpus with "
        "data.source, a prepared folder with data.dataset, or a synthetic task with data.probe");
  }

  Request request;
  if (origin->key != "data.probe") {
    RefuseBeside(*origin, settings, {"data.pairs", "data.vocabulary"}, "but only with data.probe");
    RefuseBeside(*origin, settings, {"data.tokens"}, "since the length of a run is train.tokens");
  }
  if (origin->key == "data.probe") {
    ChooseProbe(*origin, settings, request);
  } else if (origin->key == "data.dataset") {
    RefuseBeside(*origin, settings,
                 {"data.source_tokens", "data.field", "data.skip_bad", "data.tokenizer",
                  "data.tokenizer.train_bpe", "data.validation_tokens"},
                 "which is tokenized and split already");
    request.folder = paths_.FindFolder(origin->paths.front(), origin->key);
  } else {
    ChooseText(*origin, settings, run_tokens, request);
    ChooseTokenizer(settings, file, request.text);
  }
  const auto [known, is_new] = source_by_request_.emplace(request, sources_.size());
  if (is_new) AddSource(*origin, settings, std::move(request));

  DataChoice choice{.source = known->second, .where = origin->where};
  if (const Setting* fixed = settings.Find("data.fixed_text");
      fixed && !sources_[choice.source].is_probe) {
    choice.fixed_text = paths_.FindFile(fixed->paths.front(), "data.fixed_text");
    choice.fixed_text_where = fixed->where;
  }
  return choice;
}

void SweepData::RefuseBeside(const Setting& choice, const Settings& settings,
                             std::initializer_list<std::string_view> keys,
                             std::string_view reason) {
  for (const std::string_view key : keys) {
    const Setting* setting = settings.Find(key);
    if (setting == nullptr) continue;
    if (choice.where.line > 0 || setting->where.line == 0) {
      setting->where.Fail(std::format("{} does not go with {}, {}", key, choice.key, reason));
    }
    notes_.LeaveOut(setting->where);
  }
}

void SweepData::ChooseProbe(const Setting& origin, const Settings& settings, Request& request) {
  RefuseBeside(origin, settings,
               {"data.source_tokens", "data.field", "data.skip_bad", "data.tokenizer",
                "data.tokenizer.train_bpe", "data.validation_tokens", "data.fixed_text"},
               "which has no text");
  const ProbeKind& kind = ProbeNamed(origin.value.get<std::string>());
  for (const ProbeKind& other : ProbeKinds()) {
    if (other.answers_key == kind.answers_key) continue;
    RefuseBeside(origin, settings, {other.answers_key},
                 std::format("since {} takes {}", kind.name, kind.answers_key));
  }
  request.probe = ResolveProbe(settings)->name;
  request.vocabulary = *settings.Get<int64_t>("data.vocabulary");
}

void SweepData::ChooseText(const Setting& origin, const Settings& settings, int64_t run_tokens,
                           Request& request) {
  request.text.validation_tokens = settings.Get<int64_t>("data.validation_tokens");
  request.text.skip_bad = settings.ValueOrDefault("data.skip_bad");
  if (!origin.paths.empty()) {
    RefuseBeside(origin, settings, {"data.source_tokens"}, "all of which is read");
    for (const UserPath& pattern : origin.paths)
      request.text.files.push_back(paths_.Resolve(pattern));
    request.text.field = settings.Get<std::string>("data.field").value_or(request.text.field);
    return;
  }
  RefuseBeside(origin, settings, {"data.field"}, "whose field is known");
  request.corpus = origin.value.get<std::string>();
  const hub::Source& corpus = *hub::FindSource(hub::Kind::kCorpus, request.corpus);
  request.text.field = corpus.field;
  if (!corpus.has_parts()) return;

  // A point's own length decides, so that adding a longer run leaves the others' data as it is.
  const std::optional<int64_t> amount = settings.Get<int64_t>("data.source_tokens");
  request.tokens = std::min(amount.value_or(ToThreeDigits(run_tokens)), corpus.tokens);
  if (!amount && implied_tokens_.value_or(request.tokens) != request.tokens) {
    notes_.Add(
        "runs of different lengths may take different amounts of data.source, and so different "
        "validation text; data.source_tokens gives them all the same");
  }
  if (!amount) implied_tokens_ = request.tokens;
}

void SweepData::ChooseTokenizer(const Settings& settings, const Location& file,
                                DatasetRequest& text) const {
  const Setting* tokenizer = settings.FindLast({"data.tokenizer", "data.tokenizer.train_bpe"});
  if (const auto folder = settings.Pretrained(); tokenizer == nullptr && folder != nullptr) {
    if (!folder->has_tokenizer()) {
      settings.Find(kInitFromKey)
          ->where.Fail(std::format(
              "{} has no tokenizer.json; save its tokenizer there, or name it with data.tokenizer",
              folder->dir().string()));
    }
    text.tokenizer = folder->dir() / kTokenizerFile;
    return;
  }
  if (tokenizer == nullptr) {
    file.Fail(
        "data.tokenizer is missing; name pythia or a tokenizer.json, or write {train_bpe: 2048}");
  }
  const Json& value = tokenizer->value;
  if (!tokenizer->paths.empty()) {
    text.tokenizer = paths_.FindFile(tokenizer->paths.front(), tokenizer->key);
  } else if (value.is_string()) {
    text.tokenizer = value.get<std::string>();
  } else {
    text.train_bpe = value.is_number() ? value : value["train_bpe"];
  }
}

void SweepData::AddSource(const Setting& origin, const Settings& settings, Request request) {
  if (!request.probe.empty()) {
    sources_.push_back({.vocabulary = request.vocabulary, .unit = request.probe, .is_probe = true});
    return;
  }
  Source source{.request = std::move(request.text), .folder = std::move(request.folder)};
  source.vocabulary = source.request.train_bpe;
  if (origin.key == "data.text") {
    const std::vector<FileList> lists = paths_.ListAll(origin.paths);
    CorpusFiles files = origin.where.Blame([&] {
      return SortCorpusFiles(lists, Content::kText,
                             [&](std::string_view note) { notes_.Add(std::string(note)); });
    });
    source.request.files = std::move(files.train);
    source.request.validation_files = std::move(files.validation);
  } else if (origin.key == "data.source") {
    source.request.files = Fetched(
        {hub::FindSource(hub::Kind::kCorpus, request.corpus), request.tokens}, origin.where);
  }
  // A path that was found has a folder before it, so it is never such a name.
  if (const auto* known =
          hub::FindSource(hub::Kind::kTokenizer, source.request.tokenizer.native())) {
    const std::vector<fs::path> files = Fetched({known}, settings.Find("data.tokenizer")->where);
    if (!files.empty()) source.request.tokenizer = files.front();
    source.vocabulary = known->vocabulary;
  }
  sources_.push_back(std::move(source));
}

std::vector<fs::path> SweepData::Fetched(const hub::Request& request, const Location& where) {
  std::optional<std::vector<fs::path>> files = hub::Shelf(DefaultCacheDirectory()).Find(request);
  if (!files) missing_.Add(request, where);
  return std::move(files).value_or(std::vector<fs::path>());
}

int64_t SweepData::Vocabulary(const Settings& settings, const Location& file) {
  DatasetRequest text;
  ChooseTokenizer(settings, file, text);
  if (text.tokenizer.empty()) return text.train_bpe;
  if (const auto* known = hub::FindSource(hub::Kind::kTokenizer, text.tokenizer.native())) {
    return known->vocabulary;
  }
  return settings.FindLast({"data.tokenizer", kInitFromKey})->where.Blame([&] {
    return VocabularyOfFile(text.tokenizer);
  });
}

int64_t SweepData::VocabularyOfFile(const fs::path& tokenizer) {
  int64_t& vocabulary = vocabulary_by_file_[tokenizer];
  if (vocabulary == 0) vocabulary = LoadTokenizer(ReadTokenizerFile(tokenizer)).vocabulary();
  return vocabulary;
}

Dataset SweepData::StandIn(const DataChoice& choice) {
  Source& source = sources_[choice.source];
  if (source.vocabulary == 0) {
    source.vocabulary = choice.where.Blame([&] {
      return source.folder.empty() ? VocabularyOfFile(source.request.tokenizer)
                                   : TokenShard(source.folder / kTrainShard).vocabulary();
    });
  }
  return {.digest = std::format("{} ", choice.source), .vocabulary = source.vocabulary};
}

Dataset SweepData::Prepare(const DataChoice& choice, int64_t context) {
  Source& source = sources_[choice.source];
  if (source.is_probe) return {.vocabulary = source.vocabulary};
  if (!source.dataset) {
    source.dataset = choice.where.Blame([&] {
      return source.folder.empty()
                 ? PrepareDataset(source.request, DefaultCacheDirectory(), progress_)
                 : OpenForTraining(source.folder, DefaultCacheDirectory(), {progress_});
    });
  }
  if (source.dataset->train_tokens <= context) {
    choice.where.Fail(std::format(
        "the training text has {} tokens, but one window takes {} (model.context and one more); "
        "add text, or lower model.context or data.validation_tokens",
        WithCommas(source.dataset->train_tokens), WithCommas(context + 1)));
  }
  return *source.dataset;
}

const std::string& SweepData::Unit(const DataChoice& choice) {
  Source& source = sources_[choice.source];
  if (source.unit.empty()) {
    const fs::path& dir = source.dataset->dir;
    source.unit =
        DigestOf(DigestOfFile(dir / kTokenizerFile) + DigestOfFile(dir / kValidationShard));
  }
  return source.unit;
}

fs::path SweepData::TokenizerPath(const DataChoice& choice) const {
  const Source& source = sources_[choice.source];
  if (!source.folder.empty()) return source.folder / kTokenizerFile;
  // A name that is not fetched yet has no folder before it.
  if (source.request.tokenizer.has_parent_path()) return source.request.tokenizer;
  return source.dataset ? source.dataset->dir / kTokenizerFile : fs::path();
}

std::vector<int64_t> SweepData::FixedTokens(const DataChoice& choice, int64_t context,
                                            bool is_default) {
  if (choice.fixed_text.empty()) return {};
  const Dataset dataset = Prepare(choice, context);
  std::vector<int64_t>& named = fixed_tokens_[{choice.source, choice.fixed_text, context}];
  if (named.empty()) {
    named = choice.fixed_text_where.Blame(
        [&] { return LeadingTokens(dataset, choice.fixed_text, context); });
  }
  std::vector<int64_t> start(context);
  TokenShard(dataset.dir / kTrainShard).Read(0, start);
  return is_default && named == start ? std::vector<int64_t>() : named;
}

std::vector<Dataset> SweepData::Datasets() const {
  std::vector<Dataset> datasets;
  for (const Source& source : sources_) {
    if (source.dataset &&
        std::ranges::count(datasets, source.dataset->digest, &Dataset::digest) == 0) {
      datasets.push_back(*source.dataset);
    }
  }
  return datasets;
}

}  // namespace ablate::sweep
