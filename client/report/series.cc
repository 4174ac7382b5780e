#include "client/report/series.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <span>

#include "client/render/values.h"

namespace ablate {
namespace {

// These keep a query far from a reader's limits: a run has up to 1,024 layers of 15 indicators.
constexpr size_t kCurvesInQuery = 50;
constexpr int64_t kStepsInQuery = 250'000;

using Samples = std::map<double, std::vector<double>>;  // The seeds' values, by step or layer.

struct CellSamples {
  Samples loss;
  std::map<uint64_t, Samples> diverged_loss;
  Samples validation;
  std::map<std::string, Samples> indicators;
};

struct Stretch {
  int64_t count = 0;
  int64_t last_step = 0;
  double sum = 0;
  double last = 0;
};

int64_t StretchLength(const StoredRun& run) { return (run.steps - 1) / kCurvePoints + 1; }

// As many runs from the start of `runs` as one query can read.
std::span<const StoredRun> NextBatch(std::span<const StoredRun> runs) {
  size_t count = 1;
  for (int64_t steps = runs[0].steps; count < std::min(runs.size(), kCurvesInQuery); ++count) {
    steps += runs[count].steps;
    if (steps > kStepsInQuery) break;
  }
  return runs.first(count);
}

// As a list in SQL.
std::string PositionsOf(std::span<const StoredRun> batch) {
  std::string list;
  for (const StoredRun& run : batch)
    list += std::format("{}{}", list.empty() ? "" : ",", run.position);
  return list;
}

// Null if the sweep has been submitted anew, and has another run at that position.
const StoredRun* RunOf(std::span<const StoredRun> batch, const Value& position, const Value& id) {
  const auto run = std::ranges::find(batch, IntegerOf(position), &StoredRun::position);
  return run != batch.end() && run->id == TextOf(id) ? &*run : nullptr;
}

class SeriesReader {
 public:
  explicit SeriesReader(const SweepResults& results) : results_(results) {}

  std::map<CellLabels, CellSamples> Read(std::span<const StoredRun> runs) {
    for (std::span<const StoredRun> rest = runs; !rest.empty();) {
      const std::span<const StoredRun> batch = NextBatch(rest);
      ReadLosses(batch);
      ReadIndicators(batch);
      rest = rest.subspan(batch.size());
    }
    return std::move(cells_);
  }

 private:
  void ReadLosses(std::span<const StoredRun> batch) {
    // By position, since two arms may share a run.
    std::map<int64_t, std::map<int64_t, Stretch>> stretches;
    std::map<int64_t, std::map<int64_t, Stretch>> validated;
    const int64_t steps = std::ranges::max(batch, {}, &StoredRun::steps).steps;
    for (int64_t done = 0; done < steps; done += kStepsInQuery) {
      // Beside max(), SQLite takes `value` from the row with that step.
      const Table table = results_.reader()(
          std::format(
              R"(SELECT r.position, (c.step - 1) / ((r.steps - 1) / ?2 + 1), count(*), max(c.step),
                    total(value), value, metric = 'val_loss', r.run
             FROM runs AS r CROSS JOIN curves AS c ON c.run = r.run
             WHERE sweep = ?1 AND position IN ({}) AND c.step > ?3 AND c.step <= ?4
               AND metric IN ('train_loss', 'val_loss') AND abs(value) < 9e999
             GROUP BY 1, 2, metric)",
              PositionsOf(batch)),
          {results_.sweep(), kCurvePoints, done, done + kStepsInQuery});
      if (table.rows.empty()) break;
      for (const auto& row : table.rows) {
        if (RunOf(batch, row[0], row[7]) == nullptr) continue;
        auto& of_metric = IntegerOf(row[6]) != 0 ? validated : stretches;
        Stretch& stretch = of_metric[IntegerOf(row[0])][IntegerOf(row[1])];
        stretch.count += IntegerOf(row[2]);
        stretch.last_step = IntegerOf(row[3]);
        stretch.sum += std::get<double>(row[4]);
        stretch.last = std::get<double>(row[5]);
      }
    }
    for (const StoredRun& run : batch) {
      AddLosses(run, stretches[run.position]);
      if (run.result.state == "diverged") continue;
      for (const auto& [index, stretch] : validated[run.position]) {
        cells_[run.result.labels].validation[static_cast<double>(stretch.last_step)].push_back(
            stretch.last);
      }
    }
  }

  void AddLosses(const StoredRun& run, const std::map<int64_t, Stretch>& stretches) {
    CellSamples& cell = cells_[run.result.labels];
    const bool diverged = run.result.state == "diverged";
    Samples& samples = diverged ? cell.diverged_loss[run.result.seed] : cell.loss;
    for (const auto& [index, stretch] : stretches) {
      const int64_t first = index * StretchLength(run) + 1;
      // A stretch that is under way cannot be compared with another seed's whole one.
      const bool is_whole =
          stretch.last_step >= std::min(first + StretchLength(run) - 1, run.steps);
      if (!is_whole && !diverged) continue;
      samples[static_cast<double>(first + stretch.last_step) / 2].push_back(
          stretch.sum / static_cast<double>(stretch.count));
    }
  }

  void ReadIndicators(std::span<const StoredRun> batch) {
    const Table table =
        results_.reader()(std::format(R"(SELECT r.position, indicator, layer, value, r.run
           FROM runs AS r CROSS JOIN indicators AS i ON i.run = r.run
           WHERE r.sweep = ?1 AND r.position IN ({}) AND abs(value) < 9e999)",
                                      PositionsOf(batch)),
                          {results_.sweep()});
    for (const auto& row : table.rows) {
      const StoredRun* run = RunOf(batch, row[0], row[4]);
      if (run == nullptr) continue;
      Samples& samples = cells_[run->result.labels].indicators[TextOf(row[1])];
      samples[static_cast<double>(IntegerOf(row[2]))].push_back(std::get<double>(row[3]));
    }
  }

  const SweepResults& results_;
  std::map<CellLabels, CellSamples> cells_;
};

Band BandOf(const Samples& samples) {
  Band band;
  for (const auto& [x, values] : samples) {
    const auto [low, high] = std::ranges::minmax(values);
    band.push_back({.x = x, .mean = *Summarize(values).mean, .low = low, .high = high});
  }
  return band;
}

}  // namespace

std::map<CellLabels, CellSeries> ReadSeries(const SweepResults& results,
                                            std::span<const StoredRun> runs) {
  std::map<CellLabels, CellSeries> cells;
  for (const auto& [labels, samples] : SeriesReader(results).Read(runs)) {
    CellSeries& series = cells[labels];
    series.loss = BandOf(samples.loss);
    series.validation = BandOf(samples.validation);
    for (const auto& [seed, each] : samples.diverged_loss)
      series.diverged_loss[seed] = BandOf(each);
    for (const auto& [name, each] : samples.indicators) series.indicators[name] = BandOf(each);
  }
  return cells;
}

}  // namespace ablate
