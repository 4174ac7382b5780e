#include <algorithm>
#include <cmath>
#include <format>
#include <iterator>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/metrics.h"

namespace ablate {
namespace {

// All that a sweep lists of one cell at one value.
struct Candidate {
  TriedValue trials;
  std::string tuned;  // Its label.
  bool has_trials = false;
  bool is_lost = false;  // A trial has ended without a value.
  bool has_verdict_runs = false;
};
using Candidates = std::map<double, Candidate>;

void AddTrial(const RunResult& run, Candidate& candidate) {
  candidate.has_trials = true;
  if (run.has_diverged()) {
    candidate.trials.diverged.push_back(run.seed);
  } else if (run.value) {
    candidate.trials.losses[run.seed] = *run.value;
  } else {
    candidate.trials.missing.push_back(run.seed);
    candidate.is_lost |= !run.is_awaited();
  }
}

// The lowest is the best. Of equals, one within the range wins, since going outward gains nothing.
// Where every trial has diverged the lowest value wins, as that is the way to a stable rate.
auto RankOf(const TriedValue& tried, bool is_edge, const std::string& metric) {
  double sum = 0;
  for (const auto& [seed, loss] : tried.losses) sum += loss;
  if (TraitsOf(metric).direction == Direction::kHigher) sum = -sum;
  const double mean = tried.losses.empty() ? 0 : sum / static_cast<double>(tried.losses.size());
  return std::tuple(tried.diverged.size(), mean, is_edge && !tried.losses.empty(), tried.value);
}

// Starts with the listed values, and takes one more while the best is at an end.
TunedChoice Choose(CellLabels cell, const Candidates& candidates, const Tuning& tuning) {
  auto begin = candidates.lower_bound(tuning.values[tuning.first]);
  auto end = candidates.upper_bound(tuning.values[tuning.last]);
  TunedChoice choice{.cell = std::move(cell), .doubt = Doubt::kTuning};
  while (begin != end) {
    choice.tried.clear();
    bool is_complete = true;
    for (auto at = begin; at != end; ++at) {
      choice.tried.push_back(at->second.trials);
      is_complete &= at->second.trials.missing.empty();
      if (at->second.is_lost) choice.doubt = Doubt::kTuningStopped;
    }
    if (!is_complete) break;
    const double low = begin->first;
    const double high = std::prev(end)->first;
    const double best =
        std::ranges::min(choice.tried, {}, [&](const TriedValue& tried) {
          return RankOf(tried, tried.value == low || tried.value == high, tuning.metric);
        }).value;
    if (best == low && begin != candidates.begin()) {
      --begin;
    } else if (best == high && end != candidates.end()) {
      ++end;
    } else {
      // A table may see a round's last trial before the coordinator has taken up what follows.
      if (!candidates.at(best).has_verdict_runs) break;
      choice.chosen = best;
      choice.cell.tuned = candidates.at(best).tuned;
      choice.doubt = best == low || best == high ? Doubt::kAtEdge : Doubt::kNone;
      break;
    }
  }
  return choice;
}

// A search's trials have a value too, but no part in choosing one.
bool IsInTuning(const CellLabels& labels) {
  return labels.is_tuned() && labels.stage != kSearchStage;
}

}  // namespace

Tuning TuningOf(std::string key, const std::vector<double>& listed, bool whole,
                const std::function<bool(double)>& in_range) {
  std::set<double> values(listed.begin(), listed.end());
  if (values.size() < 2 || *values.begin() <= 0) {
    throw BadInput(std::format("tuning {} takes two or more different values above 0", key));
  }
  const double lowest = *values.begin();
  const double highest = *values.rbegin();
  for (const auto& [edge, inner] : {std::pair(lowest, *std::next(values.begin())),
                                    std::pair(highest, *std::next(values.rbegin()))}) {
    for (int step = 1; step <= kOutwardSteps; ++step) {
      // Twelve digits make 0.01 times ten the same run as a listed 0.1.
      double value = edge * std::pow(edge / inner, step);
      if (!std::isnormal(value) || value > std::numeric_limits<float>::max()) break;
      value = whole ? std::round(value) : std::stod(std::format("{:.12g}", value));
      if (value <= 0 || !in_range(value)) break;
      values.insert(value);
    }
  }
  const auto index = [&](double value) {
    return static_cast<int>(std::distance(values.begin(), values.find(value)));
  };
  return {std::move(key), {values.begin(), values.end()}, index(lowest), index(highest)};
}

double TunedValue(const CellLabels& labels, const Tuning& tuning) {
  const Json tuned = ParseJson(labels.tuned, "a tuned value");
  if (tuned.size() != 1 || !tuned.contains(tuning.key) || !tuned[tuning.key].is_number()) {
    throw BadInput(std::format("a tuned run needs a number for {}, and nothing else", tuning.key));
  }
  return tuned[tuning.key].get<double>();
}

void Tune(const Design& design, const Results& results, Course& course) {
  if (!design.tuning) return;
  const Tuning& tuning = *design.tuning;
  struct Place {
    size_t cell = 0;
    double value = 0;
  };
  std::map<CellLabels, Place> places;
  std::map<CellLabels, size_t> numbers;
  std::vector<std::pair<CellLabels, Candidates>> cells;
  for (const RunResult& run : Measured(course.runs, results, tuning.metric)) {
    if (!IsInTuning(run.labels)) continue;
    const auto [place, is_new] = places.try_emplace(run.labels);
    if (is_new) {
      const auto [number, is_first] = numbers.try_emplace(Untuned(run.labels), cells.size());
      if (is_first) cells.emplace_back(number->first, Candidates());
      place->second = {number->second, TunedValue(run.labels, tuning)};
    }
    Candidate& candidate = cells[place->second.cell].second[place->second.value];
    candidate.trials.value = place->second.value;
    if (run.labels.stage == kTuneStage) {
      AddTrial(run, candidate);
    } else if (!std::exchange(candidate.has_verdict_runs, true)) {
      candidate.tuned = run.labels.tuned;
    }
  }
  for (auto& [cell, candidates] : cells) {
    std::erase_if(candidates, [](const auto& entry) { return !entry.second.has_trials; });
    course.choices.push_back(Choose(cell, candidates, tuning));
  }

  std::vector<bool> has_stand_in(cells.size());
  for (RunResult& run : std::exchange(course.runs, {})) {
    if (IsInTuning(run.labels)) {
      const auto [cell, value] = places.at(run.labels);
      const TunedChoice& choice = course.choices[cell];
      if (!choice.chosen && !has_stand_in[cell]) {
        has_stand_in[cell] = true;
        course.runs.push_back({.labels = choice.cell, .doubt = choice.doubt});
      }
      if (run.labels.stage == kTuneStage) {
        if (std::ranges::count(choice.tried, value, &TriedValue::value) == 0) continue;
      } else {
        if (choice.chosen != value) continue;
        run.doubt = choice.doubt;
      }
    }
    course.runs.push_back(std::move(run));
  }
}

}  // namespace ablate
