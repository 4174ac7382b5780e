#include "common/tasks/contamination.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <string>
#include <utility>

#include "ablate/cores.h"
#include "ablate/token_shard.h"
#include "common/text/import/token_file.h"
#include "common/text/overlap/excerpt_search.h"
#include "common/text/tokenizer/tokenizer_file.h"

namespace ablate::tasks {
namespace {

// Fewer letters than this, a short sentence, can be in a large corpus by chance.
constexpr size_t kTellingLetters = 32;
constexpr int64_t kFewestIdsForAThread = int64_t{1} << 22;
// Threads' shares overlap by more ids than an excerpt takes.
constexpr int64_t kSharedIds = 4096;

// What is looked for of one row.
class SoughtRow {
 public:
  explicit SoughtRow(const Example& example)
      : scored_(LettersOf(example.context + example.delimiter + example.choices[example.gold])) {
    for (const std::string& text : example.strings) {
      Letters field = LettersOf(text);
      if (field.size() >= kFewestLetters && IsScored(field) &&
          std::ranges::count(fields_, field) == 0) {
        fields_.push_back(std::move(field));
      }
    }
  }

  void ListTexts(std::vector<Symbols>& texts) const {
    texts.insert(texts.end(), fields_.begin(), fields_.end());
    if (scored_.size() >= kFewestLetters) texts.emplace_back(scored_);
  }

  // Half of the row's own text is enough. A part of the prompt is not, since it may be the wording
  // that all rows share.
  bool IsIn(const FoundExcerpts& found) const {
    if (scored_.size() < kFewestLetters) return false;
    if (ExcerptSearch::LettersFound(scored_, found) == scored_.size()) return true;
    size_t all = 0;
    size_t there = 0;
    for (const Letters& field : fields_) {
      all += field.size();
      there += ExcerptSearch::LettersFound(field, found);
    }
    return 2 * there >= all && there >= kTellingLetters;
  }

 private:
  // Unlike a wrong choice or an address. A task may clean a field, so one end of it will do.
  bool IsScored(Symbols field) const {
    return !std::ranges::search(scored_, field.first(kFewestLetters)).empty() ||
           !std::ranges::search(scored_, field.last(kFewestLetters)).empty();
  }

  Letters scored_;  // The context and the gold choice.
  std::vector<Letters> fields_;
};

FoundExcerpts SearchTraining(const std::vector<Symbols>& texts, const Dataset& dataset,
                             const Reporter& reporter) {
  std::vector<std::string> bytes = LoadTokenizer(ReadTokenizerFile(dataset.dir)).BytesById();
  bytes.resize(dataset.vocabulary);
  const ExcerptSearch search(texts, bytes);
  const TokenFile shard = DescribeShard(dataset.dir / kTrainShard);
  ProgressNotes progress(reporter, "searched for the tasks' rows", shard.size, {});
  const auto search_from = [&](int64_t first, int64_t count) {
    ExcerptSearch::Pass pass(search);
    ReadTokenFile(shard, first, count, dataset.vocabulary, [&](Symbols ids) {
      pass.Read(ids);
      progress.Add({.work = std::ssize(ids)});
    });
    return pass.found();
  };
  const int64_t share = std::max(shard.size / UsableCores() + 1, kFewestIdsForAThread);
  std::vector<std::future<FoundExcerpts>> passes;
  for (int64_t first = 0; first < shard.size; first += share) {
    passes.push_back(std::async(std::launch::async, search_from, first,
                                std::min(share + kSharedIds, shard.size - first)));
  }
  FoundExcerpts found;
  for (std::future<FoundExcerpts>& pass : passes) found.merge(pass.get());
  return found;
}

}  // namespace

std::vector<double> Contamination(const std::vector<std::vector<Example>>& tasks,
                                  const Dataset& dataset, const Reporter& reporter) {
  std::vector<std::vector<SoughtRow>> sought;
  sought.reserve(tasks.size());
  std::vector<Symbols> texts;
  for (const std::vector<Example>& examples : tasks) {
    for (const SoughtRow& row : sought.emplace_back(examples.begin(), examples.end())) {
      row.ListTexts(texts);
    }
  }
  const FoundExcerpts found = SearchTraining(texts, dataset, reporter);
  std::vector<double> shares;
  shares.reserve(sought.size());
  for (const std::vector<SoughtRow>& rows : sought) {
    const auto count =
        std::ranges::count_if(rows, [&](const SoughtRow& row) { return row.IsIn(found); });
    shares.push_back(static_cast<double>(count) / static_cast<double>(rows.size()));
  }
  return shares;
}

}  // namespace ablate::tasks
