#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "client/data/pretrained_model.h"
#include "client/sweep/notes.h"
#include "client/sweep/paths.h"
#include "client/sweep/settings.h"

// What `model.init_from` means for the other keys. Failures throw BadInput that starts with the
// place in the sweep file.
namespace ablate::sweep {

struct Draft;
struct SweepFile;

// The folders that a sweep names, each of which is opened once.
class PretrainedFolders {
 public:
  explicit PretrainedFolders(PathFinder paths) : paths_(std::move(paths)) {}

  std::shared_ptr<const PretrainedModel> Open(const Setting& init_from);

 private:
  PathFinder paths_;
  std::map<std::filesystem::path, std::shared_ptr<const PretrainedModel>> models_;
};

// The settings over those of the folder that they name, if any. They may repeat its sizes, but not
// change them.
Settings OverPretrained(const Settings& settings);

// Refuses what the sweep asks of a draft that its folder rules out, and notes what may surprise.
void CheckAgainstPretrained(const SweepFile& sweep, const Draft& draft, Notes& notes);

// The model's, for data with so many ids. A folder's embedding often has rows to spare.
int64_t ModelVocabulary(const Settings& settings, int64_t ids);

// Holds the data's tokenizers to those of the folders. Each pair is read once.
class TokenizerAgreement {
 public:
  explicit TokenizerAgreement(Notes& notes) : notes_(notes) {}

  // `tokenizer` is the data's tokenizer.json; empty if it has none, or none yet.
  void Require(const Settings& settings, const std::filesystem::path& tokenizer);

 private:
  Notes& notes_;
  std::set<std::pair<std::filesystem::path, std::filesystem::path>> agreed_;
};

}  // namespace ablate::sweep
