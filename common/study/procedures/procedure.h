#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/study/placed_run.h"
#include "common/study/statistics/verdicts.h"
#include "common/study/submission.h"

namespace ablate {

struct Score {
  double value = 0;
  std::string state;  // Its run's, as of this score.
  std::string evaluation;
};

// A sweep's stored scores of one metric, by run id.
using Scores = std::unordered_map<std::string, Score>;
using Results = std::function<Scores(const std::string& metric)>;

// The runs with their values of the metric. Under skip, a reference with nothing to skip has those
// of the plain metric.
std::vector<RunResult> Measured(std::vector<RunResult> runs, const Results& results,
                                const std::string& metric, const Reference& against = {});

// A cell's trials at one value of the tuned key.
struct TriedValue {
  double value = 0;
  std::map<uint64_t, double> losses;  // By seed, and all finite.
  std::vector<uint64_t> diverged;
  std::vector<uint64_t> missing;  // Unfinished, failed or cancelled.
};

// What tuning has found for one arm at one grid point.
struct TunedChoice {
  CellLabels cell;                // As in its Finding.
  std::vector<TriedValue> tried;  // Rising.
  std::optional<double> chosen;
  Doubt doubt = Doubt::kNone;
};

// A search's trials of one placement. The search's seeds differ in how good they are, so a trial is
// held against the one on its seed whose layers are all standard.
struct TriedPlacement {
  LayerSet standard;
  std::optional<double> difference;  // The mean, in the metric's unit and with its sign.
  bool has_diverged = false;         // On any seed.
  std::vector<std::string> runs;
};

// What a search has found at one grid point.
struct SearchRecord {
  CellLabels cell;                    // As in its Finding, but without a tuned value.
  std::optional<double> baseline;     // The mean of the trials whose layers are all standard.
  std::vector<TriedPlacement> tried;  // In the order of their first trials.
  std::optional<LayerSet> found;
  // Once it is found, for each layer: by how much the metric was worse with the variant in it. See
  // FewestLayers.
  std::vector<std::optional<double>> contributions;
};

// How far a sweep has come.
struct Course {
  struct Look {
    int seeds = 0;
    bool open = false;  // It waits for those seeds, and may get more.
    Verdict verdict = Verdict::kNone;
  };

  // Those that it wants by now, in order and without values, and stand-ins. Any other without an id
  // is yet to be made from its pattern, as placed_run.h says.
  std::vector<RunResult> runs;
  std::map<CellLabels, Look> looks;  // With adaptive seeds, each cell's last.
  std::vector<TunedChoice> choices;
  std::vector<SearchRecord> searches;
};

// A procedure takes the runs that those before it have left, and leaves those that it wants by now.
// It does nothing unless the design asks for it. It is a pure function, and looks at the result of
// a run only once it wants that run. So neither the order in which runs end, nor a restart, nor
// what other sweeps have trained can change a decision. A run that has ended without a value stops
// what depends on it and nothing else; once it has one, the course is as if it had never failed.
using Procedure = void(const Design& design, const Results& results, Course& course);

// Tries placements in rounds at each grid point, and then gives the arm's other runs the one that
// it has found. Until then it leaves a stand-in. With tuning, its trials have the baseline's best
// value, or the middle of the list where the baseline has none.
Procedure SearchPlacements;

// Tries each cell at the listed values, and further outward while its best is at an end. Of its
// runs for verdicts it leaves those at the best value, and until that is known a stand-in.
Procedure Tune;

inline constexpr int kOutwardSteps = 3;

// The listed values, and up to kOutwardSteps beyond each end by the ratio of that end's last two.
// `whole` rounds those. Throws BadInput unless two or more are listed, all above 0.
Tuning TuningOf(std::string key, const std::vector<double>& listed, bool whole,
                const std::function<bool(double)>& in_range);
// The number in the label `tuned`. Throws BadInput if it has anything else.
double TunedValue(const CellLabels& labels, const Tuning& tuning);

// Look n takes place once every open cell and its reference have their n lowest seeds, and each
// cell that it leaves open gets one more.
Procedure AdaptSeeds;

// Throws BadInput unless 2 <= min <= max <= kMaxAdaptiveSeeds, the margin is finite and not
// negative, and the metric is one of which more, or less, is better.
void Validate(const SeedRule& rule);
inline constexpr int kMaxAdaptiveSeeds = 100;

// Throws BadInput unless the design is valid, and fits a sweep with these cells.
void CheckDesign(const Design& design, std::vector<CellLabels> cells);
// The same for its reference and its rule for seeds alone.
void CheckQuestion(const Design& design, const std::vector<CellLabels>& cells);

// Applies all procedures of a checked design. The coordinator passes every run of the submission,
// and the tables those that it has taken up. Without `results`, nothing has been measured.
Course Replay(const Design& design, std::vector<RunResult> runs, const Results& results = {});

// The findings on the course's runs, once they are Measured. For the design's reference and the
// metric and the margin of its rule for seeds, a cell has the verdict that stopped it.
std::vector<Finding> Conclude(const Design& design, const Course& course,
                              const std::vector<RunResult>& values, const std::string& metric,
                              double margin, const Reference& against);

}  // namespace ablate
