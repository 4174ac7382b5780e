#include "client/report/series.h"

#include <algorithm>
#include <cmath>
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

class SeriesReader {
 public:
  explicit SeriesReader(const SweepResults& results) : results_(results) {}

  std::map<CellLabels, CellSamples> Read() {
    for (std::span<const StoredRun> rest = results_.runs(); !rest.empty();) {
      const std::span<const StoredRun> batch = NextBatch(rest);
      ReadLosses(batch);
      ReadIndicators(batch);
      rest = rest.subspan(batch.size());
    }
    return std::move(cells_);
  }

 private:
  void ReadLosses(std::span<const StoredRun> batch) {
    std::map<std::string, std::map<int64_t, Stretch>> stretches;
    std::map<std::string, std::map<int64_t, Stretch>> validated;
    const int64_t steps = std::ranges::max(batch, {}, &StoredRun::steps).steps;
    for (int64_t done = 0; done < steps; done += kStepsInQuery) {
      // Beside max(), SQLite takes `value` from the row with that step.
      const Table table = results_.reader()(
          R"(SELECT r.run, (c.step - 1) / ((r.steps - 1) / ?4 + 1), count(*), max(c.step),
                    total(value), value, metric = 'val_loss'
             FROM runs AS r CROSS JOIN curves AS c ON c.run = r.run
             WHERE sweep = ?1 AND position BETWEEN ?2 AND ?3 AND c.step > ?5 AND c.step <= ?6
               AND metric IN ('train_loss', 'val_loss') AND abs(value) < 9e999
             GROUP BY 1, 2, metric)",
          {results_.sweep(), batch.front().position, batch.back().position, kCurvePoints, done,
           done + kStepsInQuery});
      if (table.rows.empty()) break;
      for (const auto& row : table.rows) {
        auto& of_metric = IntegerOf(row[6]) != 0 ? validated : stretches;
        Stretch& stretch = of_metric[TextOf(row[0])][IntegerOf(row[1])];
        stretch.count += IntegerOf(row[2]);
        stretch.last_step = IntegerOf(row[3]);
        stretch.sum += std::get<double>(row[4]);
        stretch.last = std::get<double>(row[5]);
      }
    }
    for (const StoredRun& run : batch) {
      AddLosses(run, stretches[run.id]);
      if (run.result.state == "diverged") continue;
      for (const auto& [index, stretch] : validated[run.id]) {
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
    const Table table = results_.reader()(
        R"(SELECT r.run, indicator, layer, value
           FROM runs AS r CROSS JOIN indicators AS i ON i.run = r.run
           WHERE r.sweep = ?1 AND r.position BETWEEN ?2 AND ?3 AND abs(value) < 9e999)",
        {results_.sweep(), batch.front().position, batch.back().position});
    for (const auto& row : table.rows) {
      const auto run = std::ranges::find(batch, TextOf(row[0]), &StoredRun::id);
      if (run == batch.end()) continue;  // The sweep has been submitted anew.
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

std::map<CellLabels, CellSeries> ReadSeries(const SweepResults& results) {
  std::map<CellLabels, CellSeries> cells;
  for (const auto& [labels, samples] : SeriesReader(results).Read()) {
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
