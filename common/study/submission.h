#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"
#include "common/study/budget.h"
#include "common/study/labels.h"

namespace ablate {

inline constexpr int64_t kMaxRunsInSweep = 100'000;

// Of Origin::files, with their paths: each must fit in a message of the protocol.
inline constexpr size_t kMaxOriginFileBytes = size_t{2} << 20;
inline constexpr size_t kMaxOriginBytes = size_t{64} << 20;

// A run as one sweep sees it. Sweeps may share a run and label it differently.
struct SweepRun {
  std::string id;  // RunId(spec).
  CellLabels labels;
  RunSpec spec;
  Execution execution;
  std::vector<std::string> evaluations;  // The digests of their files. No part of its identity.
};

// Adaptive seeds. The submission lists every run up to `max` seeds, and the coordinator takes up
// those beyond the first `min` only for cells whose verdict is open.
struct SeedRule {
  int min = 0;
  int max = 0;
  double margin = 0;  // A difference within it is no difference; 0 seeks no such verdict.
  std::string metric = "val_loss";

  bool operator==(const SeedRule&) const = default;
};

// Each arm is judged at its own best value of a key. The submission lists each cell at every value,
// with its trials and its runs for verdicts, and the coordinator takes up those that are needed.
struct Tuning {
  std::string key;
  std::vector<double> values;  // Rising. A cell may lack those that are invalid for it.
  int first = 0;               // The indices of the ends of the user's list.
  int last = 0;
  std::string metric = "val_loss";

  bool operator==(const Tuning&) const = default;
};

// A search's arm at one grid point and tuned value.
struct SearchedCell {
  CellLabels labels;  // Of its patterns for verdicts.
  Budget budget;

  bool operator==(const SearchedCell&) const = default;
};

// Finds few standard layers with which a variant is within the margin of the baseline. The
// submission lists the patterns of placed_run.h for each cell and stage.
struct Search {
  double margin = 0;
  std::string metric = "val_loss";
  std::vector<uint64_t> seeds;  // Of its trials, in the order in which it comes to use them.
  std::vector<SearchedCell> cells;

  bool operator==(const Search&) const = default;
};

inline constexpr int64_t kMaxSearchLayers = 128;

// What a sweep's runs are judged against, and which procedures choose among them. It is sent and
// stored as JSON.
struct Design {
  std::optional<SeedRule> seed_rule;
  Reference against;
  std::optional<Tuning> tuning;
  std::optional<Search> search;

  bool has_procedure() const { return seed_rule || tuning || search; }
  bool operator==(const Design&) const = default;
};

std::string Serialize(const Design& design);
Design ParseDesign(std::string_view text);  // Throws BadInput.

// Where a submission comes from. Only a sweep's sole origin may drop its runs without `replaces`.
struct Origin {
  std::string user;  // Both are empty where a program has named no origin.
  std::string path;  // The sweep's file, or the working directory where there is none.
  bool replaces = false;
  // The sweep's text and what a bundle needs beside it, by relative path. A program may send none.
  std::map<std::string, std::string> files;
};

// A sweep as the coordinator takes it. Runs start in this order. Only a search's arm may have a run
// that another cell has too.
struct Submission {
  std::string name;
  std::vector<SweepRun> runs;
  int priority = 0;
  Design design;
  Origin origin;
};

}  // namespace ablate
