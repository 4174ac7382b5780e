#include "client/data/tasks/contamination.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "ablate/token_shard.h"
#include "client/data/overlap/excerpt_search.h"
#include "client/data/reader/token_file.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/cores.h"
#include "common/base/json.h"

namespace ablate::tasks {
namespace {

// Fewer letters than this, a short sentence, can be in a large corpus by chance.
constexpr size_t kTellingLetters = 32;
constexpr size_t kFewestLettersOfAQuestion = 8;
constexpr int64_t kFewestIdsForAThread = int64_t{1} << 22;
// Threads' shares overlap by more ids than an excerpt takes.
constexpr int64_t kSharedIds = 4096;

// Strings that most rows have, such as an instruction, say nothing of any one of them.
std::set<std::string_view> SharedStrings(const std::vector<Example>& examples) {
  std::map<std::string_view, size_t> rows;
  for (const Example& example : examples) {
    std::set<std::string_view> own;
    for (const RowString& each : example.strings) own.insert(each.text);
    for (const std::string_view text : own) ++rows[text];
  }
  std::set<std::string_view> shared;
  for (const auto& [text, count] : rows) {
    if (count > 1 && 2 * count > examples.size()) shared.insert(text);
  }
  return shared;
}

// First as it is, and then as JSON writes it, whose escapes such as \n and \u00e9 bring letters.
using Spellings = std::vector<Letters>;

Spellings SpellingsOf(const std::string& text) {
  Spellings spellings = {LettersOf(text)};
  for (const bool only_ascii : {false, true}) {
    Letters letters = LettersOf(Json(text).dump(-1, ' ', only_ascii));
    if (letters != spellings.back()) spellings.push_back(std::move(letters));
  }
  return spellings;
}

// What is looked for of one row.
class SoughtRow {
 public:
  SoughtRow(const Example& example, const std::set<std::string_view>& shared) {
    const Letters scored =
        LettersOf(example.context + example.delimiter + example.choices[example.gold]);
    const Letters context = LettersOf(example.context);
    AddWhole(scored);
    const RowString* question = nullptr;
    size_t question_letters = 0;
    for (const RowString& each : example.strings) {
      if (shared.contains(each.text)) continue;
      Spellings field = SpellingsOf(each.text);
      const Letters& letters = field.front();
      if (letters.size() > question_letters && IsPartOf(context, letters)) {
        question = &each;
        question_letters = letters.size();
      }
      if (letters.size() >= kFewestLetters && IsPartOf(scored, letters) &&
          std::ranges::count(fields_, field) == 0) {
        fields_.push_back(std::move(field));
      }
    }
    if (question_letters < kFewestLettersOfAQuestion || question_letters >= kTellingLetters) return;
    // A short question tells only with what is next to it in a copy of the row.
    AddWhole(LettersOf(question->key + question->text));
    for (const std::string& choice : example.choices) {
      if (!LettersOf(choice).empty()) AddWhole(LettersOf(question->text + choice));
    }
  }

  void ListTexts(std::vector<Symbols>& texts) const {
    for (const Spellings& field : fields_) texts.insert(texts.end(), field.begin(), field.end());
    texts.insert(texts.end(), wholes_.begin(), wholes_.end());
  }

  // Half of the row's own text is enough. A part of the prompt is not, since it may be the wording
  // that all rows share.
  bool IsIn(const FoundExcerpts& found) const {
    for (const Letters& whole : wholes_) {
      if (ExcerptSearch::LettersFound(whole, found) == whole.size()) return true;
    }
    size_t all = 0;
    size_t there = 0;
    for (const Spellings& field : fields_) {
      size_t most = 0;
      for (const Letters& spelling : field) {
        most = std::max(most, ExcerptSearch::LettersFound(spelling, found));
      }
      all += field.front().size();
      there += std::min(most, field.front().size());
    }
    return 2 * there >= all && there >= kTellingLetters;
  }

 private:
  // A task may clean a field, so one end of it will do.
  static bool IsPartOf(Symbols text, Symbols field) {
    const size_t end = std::min(kFewestLetters, field.size());
    return !std::ranges::search(text, field.first(end)).empty() ||
           !std::ranges::search(text, field.last(end)).empty();
  }

  void AddWhole(Letters text) {
    if (text.size() >= kFewestLetters) wholes_.push_back(std::move(text));
  }

  std::vector<Letters> wholes_;    // Any one of them shows the row.
  std::vector<Spellings> fields_;  // Those that are scored, unlike a wrong choice or an address.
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
    const std::set<std::string_view> shared = SharedStrings(examples);
    std::vector<SoughtRow>& rows = sought.emplace_back();
    rows.reserve(examples.size());
    for (const Example& example : examples) rows.emplace_back(example, shared).ListTexts(texts);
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
