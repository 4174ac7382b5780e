#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/plan.h"
#include "client/sweep/sweep_file.h"
#include "client/sweep/sweep_text.h"
#include "common/base/json.h"

// What a submission stores of its sweep, so that a bundle can be made of it later and elsewhere.
namespace ablate::sweep {

// Among the stored files, beside the Python variants in variants/NAME/.
inline constexpr std::string_view kSweepTextFile = "sweep.yaml";
inline constexpr std::string_view kRecordFile = "record.json";
// In a bundle: a Fingerprint, among other things.
inline constexpr std::string_view kBundleManifest = "bundle.json";

struct RecordedDataset {
  std::string digest;
  int64_t vocabulary = 0;
  int64_t train_tokens = 0;
  int64_t validation_tokens = 0;
  bool has_tokenizer = false;
};

// Tells whether another plan is the same one.
struct Fingerprint {
  std::string ablate_version;
  std::string runs_digest;  // Of all ids, those in reserve too. Empty if any is unknown.
  std::vector<RecordedDataset> datasets;
  // These three have digests. A preview knows them even where it does not know the runs' ids.
  std::set<std::string> initial_weights;
  std::set<std::string> fixed_texts;
  std::vector<std::string> evaluations;
};

// Something that the sweep names by its path. At most one of the last three is set.
struct RecordedInput {
  std::string key;   // As in FoundPath.
  std::string path;  // Absolute, on the submitter's machine.
  std::vector<PathMention> mentions;
  std::string stored_as;                          // Of a Python variant.
  std::string tokenizer_of;                       // The digest of a dataset that holds this file.
  std::map<std::string, std::string> task_files;  // Digests, by path within the folder.
};

struct SweepRecord {
  Fingerprint fingerprint;
  std::vector<RecordedInput> inputs;
  bool sets_threads = false;
};

// For Origin::files. Empty, with a note, if they pass the limits. `trials` have been judged.
std::map<std::string, std::string> RecordSweep(const SweepFile& sweep,
                                               const std::vector<Trial>& trials,
                                               const SweepPlan& plan, Notes& notes);

// Throws BadInput for a text that is damaged or of a newer format.
SweepRecord ParseSweepRecord(std::string_view text);

// The start of a bundle's manifest, to which more may be added.
Json ManifestOf(const Fingerprint& fingerprint);

// Whether the plan has other data or other runs, as far as a preview can tell.
bool DepartsFrom(const SweepPlan& plan, const Fingerprint& fingerprint);

// If `file` is the sweep of a bundle, says whether the plan repeats that.
void CompareWithBundle(const std::filesystem::path& file, const SweepPlan& plan,
                       const std::function<void(std::string_view)>& note);

}  // namespace ablate::sweep
