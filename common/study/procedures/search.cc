#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/summary.h"

namespace ablate {
namespace {

using RunsByName = std::map<std::pair<CellLabels, uint64_t>, RunResult>;

// The search at one grid point.
class PointSearch {
 public:
  // `known` has the trials with their values. Those that it wants are added to `wanted`.
  PointSearch(const Search& search, const RunsByName& known, std::vector<RunResult>& wanted)
      : search_(search),
        known_(known),
        wanted_(wanted),
        sign_(TraitsOf(search.metric).direction == Direction::kHigher ? -1 : 1) {}

  // Without its `cell`.
  SearchRecord Run(CellLabels pattern) {
    pattern_ = std::move(pattern);
    pattern_.stage = kSearchStage;
    const auto layers = static_cast<int>(StandardLayersOf(pattern_).size());
    std::optional<FewestLayers> fewest = FindFewestLayers(
        layers, search_.margin, [&](const auto& round) { return TryRound(round); });
    SearchRecord record = Describe(LayerSet(layers, true));
    if (fewest) {
      record.found = std::move(fewest->standard);
      record.contributions = std::move(fewest->contributions);
    }
    return record;
  }

  bool is_stopped() const { return is_stopped_; }

 private:
  std::optional<std::vector<double>> TryRound(const std::vector<PlacementTrial>& round) {
    std::vector<double> losses;
    for (const PlacementTrial& trial : round) {
      RunResult run{.labels = WithStandardLayers(pattern_, trial.standard),
                    .seed = search_.seeds.at(trial.seed),
                    .state = "queued"};
      if (const auto found = known_.find({run.labels, run.seed}); found != known_.end()) {
        run = found->second;
      }
      if (run.has_diverged()) {
        losses.push_back(std::numeric_limits<double>::infinity());
      } else if (run.value) {
        losses.push_back(sign_ * *run.value);
      } else {
        is_stopped_ |= !run.is_awaited();
      }
      trials_.emplace_back(trial.standard, run);
      run.value.reset();
      run.evaluation.clear();
      wanted_.push_back(std::move(run));
    }
    if (losses.size() < round.size()) return std::nullopt;
    return losses;
  }

  SearchRecord Describe(const LayerSet& all) const {
    std::map<uint64_t, double> baselines;
    std::vector<double> values;
    for (const auto& [standard, run] : trials_) {
      if (standard != all || !run.value || run.has_diverged()) continue;
      values.push_back(baselines[run.seed] = *run.value);
    }
    SearchRecord record{.baseline = Summarize(values).mean};
    std::map<LayerSet, size_t> places;
    std::vector<std::vector<double>> differences;
    for (const auto& [standard, run] : trials_) {
      const auto [place, is_new] = places.try_emplace(standard, places.size());
      if (is_new) {
        record.tried.push_back({.standard = standard});
        differences.emplace_back();
      }
      TriedPlacement& tried = record.tried[place->second];
      if (!run.id.empty()) tried.runs.push_back(run.id);
      tried.has_diverged |= run.has_diverged();
      if (!run.value || run.has_diverged() || !baselines.contains(run.seed)) continue;
      differences[place->second].push_back(*run.value - baselines.at(run.seed));
    }
    for (size_t i = 0; i < differences.size(); ++i) {
      record.tried[i].difference = Summarize(differences[i]).mean;
    }
    return record;
  }

  const Search& search_;
  const RunsByName& known_;
  std::vector<RunResult>& wanted_;
  double sign_;  // That makes the metric a loss.
  CellLabels pattern_;
  std::vector<std::pair<LayerSet, RunResult>> trials_;
  bool is_stopped_ = false;
};

// The patterns of each grid point, one for each tuned value, in the order of the grid.
std::vector<std::vector<CellLabels>> PatternsByPoint(const Search& search) {
  std::vector<std::vector<CellLabels>> points;
  std::map<CellLabels, size_t> places;
  for (const SearchedCell& cell : search.cells) {
    const auto [place, is_new] = places.try_emplace(Untuned(cell.labels), points.size());
    if (is_new) points.emplace_back();
    points[place->second].push_back(cell.labels);
  }
  return points;
}

std::vector<TunedChoice> ChoicesOfBaseline(const Design& design, const Results& results,
                                           const std::vector<RunResult>& runs) {
  Course baseline;
  std::ranges::copy_if(runs, std::back_inserter(baseline.runs), &CellLabels::is_baseline,
                       &RunResult::labels);
  Tune(design, results, baseline);
  return std::move(baseline.choices);
}

// `baseline` is null, or has chosen.
const CellLabels& PatternToTry(const std::vector<CellLabels>& patterns, const Design& design,
                               const TunedChoice* baseline) {
  if (!patterns.front().is_tuned()) return patterns.front();
  const Tuning& tuning = *design.tuning;
  const double value =
      baseline != nullptr ? *baseline->chosen : tuning.values[(tuning.first + tuning.last) / 2];
  // The variant may be unable to take a value that the baseline can.
  return *std::ranges::min_element(patterns, {}, [&](const CellLabels& pattern) {
    return pattern.is_tuned() ? std::abs(TunedValue(pattern, tuning) - value) : value;
  });
}

// Gives the arm's runs for tuning and for verdicts the placement. False if it has none of them,
// since a table may see the last trial before the coordinator has taken up what follows.
bool AddPlacedRuns(const std::vector<RunResult>& runs, const LayerSet& standard,
                   std::vector<RunResult>& wanted) {
  const size_t before = wanted.size();
  std::set<std::pair<CellLabels, uint64_t>> made;
  for (const RunResult& run : runs) {
    if (StandardLayersOf(run.labels) != standard) continue;
    made.emplace(run.labels, run.seed);
    wanted.push_back(run);
  }
  for (const RunResult& run : runs) {
    CellLabels labels = WithStandardLayers(run.labels, standard);
    if (run.labels != PatternOf(run.labels) || made.contains({labels, run.seed})) continue;
    wanted.push_back({.labels = std::move(labels), .seed = run.seed, .state = "queued"});
  }
  return wanted.size() > before;
}

}  // namespace

void SearchPlacements(const Design& design, const Results& results, Course& course) {
  if (!design.search) return;
  const Search& search = *design.search;
  const std::vector<TunedChoice> choices = ChoicesOfBaseline(design, results, course.runs);
  std::vector<RunResult> others;
  std::vector<RunResult> trials;
  std::map<CellLabels, std::vector<RunResult>> later;  // By the point's pattern.
  for (RunResult& run : std::exchange(course.runs, {})) {
    std::vector<RunResult>& kind = !IsSearched(run.labels) ? others
                                   : run.labels.stage == kSearchStage
                                       ? trials
                                       : later[Untuned(PatternOf(run.labels))];
    kind.push_back(std::move(run));
  }
  RunsByName known;
  for (const RunResult& run : Measured(std::move(trials), results, search.metric)) {
    known.try_emplace({run.labels, run.seed}, run);
  }

  // The trials come first, since the sweep's end waits for their rounds.
  for (const std::vector<CellLabels>& patterns : PatternsByPoint(search)) {
    const CellLabels cell = Untuned(patterns.front());
    const auto choice = std::ranges::find(choices, cell.point,
                                          [](const TunedChoice& each) { return each.cell.point; });
    const TunedChoice* baseline = choice == choices.end() ? nullptr : &*choice;
    SearchRecord& record = course.searches.emplace_back();
    bool is_stopped = baseline != nullptr && baseline->doubt == Doubt::kTuningStopped;
    if (baseline == nullptr || baseline->chosen) {
      PointSearch point(search, known, course.runs);
      record = point.Run(PatternToTry(patterns, design, baseline));
      is_stopped = point.is_stopped();
    }
    if (record.found && AddPlacedRuns(later[cell], *record.found, others)) {
      record.cell = WithStandardLayers(cell, *record.found);
      continue;
    }
    record.cell = WithStandardLayers(cell, {});
    others.push_back(
        {.labels = record.cell, .doubt = is_stopped ? Doubt::kSearchStopped : Doubt::kSearching});
  }
  std::ranges::move(others, std::back_inserter(course.runs));
}

}  // namespace ablate
