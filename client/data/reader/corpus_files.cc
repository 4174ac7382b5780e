#include "client/data/reader/corpus_files.h"

#include <cstddef>
#include <format>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "client/data/reader/cards.h"
#include "client/data/reader/split_names.h"
#include "common/base/error.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

std::string FirstAndMore(const Paths& files) {
  return files.front().string() +
         (files.size() > 1 ? std::format(" and {} more", files.size() - 1) : "");
}

void NoteLeftOut(const Paths& files, std::string_view reason, const LineSink& note) {
  if (!files.empty()) note(std::format("Leaving out {}, {}", FirstAndMore(files), reason));
}

// Those of `files` that lead to no file of `taken`, which gets them too.
Paths TakeNew(const Paths& files, Paths& taken) {
  const ptrdiff_t before = std::ssize(taken);
  taken.insert(taken.end(), files.begin(), files.end());
  taken = EachFileOnce(taken);
  return {taken.begin() + before, taken.end()};
}

}  // namespace

CorpusFiles SortCorpusFiles(const std::vector<FileList>& lists, Content content,
                            const LineSink& note, const Paths& validation) {
  std::vector<NamedFile> files;
  std::map<std::string_view, Paths> own;
  for (const FileList& list : lists) {
    const ptrdiff_t above = std::distance(list.above.begin(), list.above.end());
    for (const fs::path& file : list.files) {
      files.push_back({file, above, content == Content::kTokens});
    }
    for (const auto& [path, what] : list.left_out) own[what].push_back(path);
  }
  for (const auto& [what, paths] : own) {
    if (files.empty()) RefuseOwnFile({paths.front(), what});
    NoteLeftOut(EachFileOnce(paths), what, note);
  }

  const std::vector<Split> splits = SplitsOf(files);
  const std::vector<bool> is_card =
      content == Content::kText ? FindCards(files, splits) : std::vector<bool>(files.size());
  Paths cards;
  std::map<Split, Paths> by_split;
  for (size_t i = 0; i < files.size(); ++i) {
    const Split split = splits[i] == Split::kNone ? Split::kTrain : splits[i];
    (is_card[i] ? cards : by_split[split]).push_back(files[i].path);
  }
  NoteLeftOut(cards, "a data set's card or metadata", note);

  // A file that has several names stays out of training if any of them says so.
  Paths taken;
  CorpusFiles sorted{.validation = TakeNew(validation, taken)};
  Paths named_validation = TakeNew(by_split[Split::kValidation], taken);
  const Paths test = TakeNew(by_split[Split::kTest], taken);
  sorted.train = TakeNew(by_split[Split::kTrain], taken);
  if (sorted.train.empty() && test.empty() && validation.empty()) {
    note("All files are named for validation, so they are taken as one text to train on");
    return {.train = named_validation};
  }
  if (sorted.train.empty()) {
    throw BadInput(std::format(
        "nothing is left for training once {} is set aside as a {} split; name the training files "
        "too, or rename it",
        FirstAndMore(test.empty() ? taken : test), test.empty() ? "validation" : "test"));
  }
  NoteLeftOut(test, "a test split; rename it to train on it", note);
  if (validation.empty()) {
    sorted.validation = std::move(named_validation);
  } else {
    NoteLeftOut(named_validation, "another validation split; rename it to train on it", note);
  }
  if (!sorted.validation.empty()) note("Validation is " + FirstAndMore(sorted.validation));
  return sorted;
}

}  // namespace ablate
