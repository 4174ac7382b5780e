#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "client/data/dataset.h"
#include "client/sweep/missing.h"
#include "client/sweep/notes.h"
#include "client/sweep/settings.h"

namespace ablate::sweep {

// The data section of one grid point, with its files found but not yet read.
struct DataChoice {
  size_t source = 0;  // Equal for the points that ask for the same dataset.
  Location where;
  std::filesystem::path fixed_text;  // Empty unless the user names one.
  Location fixed_text_where;
};

// The data of a sweep. Grid points that agree on it share the work. Failures throw BadInput that
// starts with the place in the sweep file.
class SweepData {
 public:
  SweepData(const PathFinder& paths, Missing& missing, Notes& notes,
            std::function<void(std::string_view)> progress)
      : paths_(paths), missing_(missing), notes_(notes), progress_(std::move(progress)) {}

  // Quick, and writes nothing: call it for every grid point before preparing any. What is not
  // fetched yet is added to `missing`, and then nothing can be prepared.
  DataChoice Choose(const Settings& settings, const Location& file, int64_t run_tokens);

  // Of the tokenizer that the settings name for a text, without preparing anything.
  int64_t Vocabulary(const Settings& settings, const Location& file);

  // In place of Prepare: the right vocabulary, and a digest that only tells the choices apart.
  Dataset StandIn(const DataChoice& choice);

  // Tokenizes unless the cache has the result, and checks that a window of `context` fits. A probe
  // has only a vocabulary.
  Dataset Prepare(const DataChoice& choice, int64_t context);

  // CellLabels::unit, once the choice is prepared.
  const std::string& Unit(const DataChoice& choice);

  // The choice's tokenizer.json. Empty for a probe, and while it is yet to be fetched or learnt.
  std::filesystem::path TokenizerPath(const DataChoice& choice) const;

  // A RunSpec's fixed_tokens: none unless the user names a text. Where the start of the training
  // data `is_default`, there are none for that either.
  std::vector<int64_t> FixedTokens(const DataChoice& choice, int64_t context, bool is_default);

  // Those that were prepared, each once.
  std::vector<Dataset> Datasets() const;

 private:
  // As the user put it: `text` holds patterns for files, and may hold a name for the tokenizer.
  struct Request {
    DatasetRequest text;
    std::string corpus;
    int64_t tokens = 0;
    std::filesystem::path folder;
    std::string probe;
    int64_t vocabulary = 0;  // Of the probe.

    auto operator<=>(const Request&) const = default;
  };

  struct Source {
    DatasetRequest request;
    std::filesystem::path folder;  // Of a prepared dataset, in place of the request.
    int64_t vocabulary = 0;        // 0 while it would take a file to tell.
    std::optional<Dataset> dataset;
    std::string unit;
    bool is_probe = false;
  };

  void ChooseProbe(const Setting& origin, const Settings& settings, Request& request);
  // Refuses the keys that do not go with the choice of data, unless an option has replaced the
  // file's choice that they were written for.
  void RefuseBeside(const Setting& choice, const Settings& settings,
                    std::initializer_list<std::string_view> keys, std::string_view reason);
  void ChooseText(const Setting& origin, const Settings& settings, int64_t run_tokens,
                  Request& request);
  void ChooseTokenizer(const Settings& settings, const Location& file, DatasetRequest& text) const;
  void AddSource(const Setting& origin, const Settings& settings, Request request);
  int64_t VocabularyOfFile(const std::filesystem::path& tokenizer);
  // None if any is missing.
  std::vector<std::filesystem::path> Fetched(const hub::Request& request, const Location& where);

  const PathFinder& paths_;
  Missing& missing_;
  Notes& notes_;
  std::function<void(std::string_view)> progress_;
  std::vector<Source> sources_;
  std::map<Request, size_t> source_by_request_;
  std::map<std::filesystem::path, int64_t> vocabulary_by_file_;
  std::optional<int64_t> implied_tokens_;  // The last amount that a run's length gave.
  std::map<std::tuple<size_t, std::filesystem::path, int64_t>, std::vector<int64_t>> fixed_tokens_;
};

}  // namespace ablate::sweep
