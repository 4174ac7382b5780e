#include <algorithm>
#include <cmath>
#include <format>
#include <functional>
#include <iterator>
#include <set>
#include <utility>

#include "common/base/error.h"
#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

void CheckTuning(const Tuning& tuning, const std::vector<CellLabels>& cells) {
  const std::vector<double>& values = tuning.values;
  if (tuning.first < 0 || tuning.last <= tuning.first || tuning.last >= std::ssize(values) ||
      std::ranges::adjacent_find(values, std::greater_equal()) != values.end()) {
    throw BadInput("tuning needs rising values, with `first` before `last` among them");
  }
  if (TraitsOf(tuning.metric).direction == Direction::kNeither) {
    throw BadInput(std::format("no value can be best by '{}'; tune by val_loss", tuning.metric));
  }
  std::set<CellLabels> tried;
  for (const CellLabels& cell : cells) {
    if (!cell.is_tuned()) continue;
    const double value = TunedValue(cell, tuning);
    if (cell.stage == kTuneStage && value >= values[tuning.first] && value <= values[tuning.last]) {
      tried.insert(Untuned(cell));
    }
  }
  for (const CellLabels& cell : cells) {
    if (!cell.is_tuned() || tried.contains(Untuned(cell))) continue;
    throw BadInput(std::format("{} has no trial to choose its {} by", cell.arm, tuning.key));
  }
}

void CheckSearch(const Search& search, const std::vector<CellLabels>& cells) {
  if (!std::isfinite(search.margin) || search.margin <= 0) {
    throw BadInput(std::format("search: margin is {}, but must be above 0", search.margin));
  }
  if (TraitsOf(search.metric).direction == Direction::kNeither ||
      PlainMetric(search.metric) != search.metric) {
    throw BadInput(std::format(
        "no search can go by '{}'; name a metric such as val_loss or TASK.acc", search.metric));
  }
  const std::set<uint64_t> seeds(search.seeds.begin(), search.seeds.end());
  if (search.seeds.size() != kSearchSeeds || seeds.size() != kSearchSeeds) {
    throw BadInput(std::format("a search needs {} different seeds", kSearchSeeds));
  }
  if (search.cells.empty()) throw BadInput("a search needs a cell");
  const std::set<CellLabels> listed(cells.begin(), cells.end());
  std::set<CellLabels> patterns;
  for (const SearchedCell& cell : search.cells) {
    if (!IsSearched(cell.labels) || cell.labels.variant == kStandardVariant ||
        cell.labels.stage != kVerdictStage || !listed.contains(cell.labels) ||
        cell.labels != PatternOf(cell.labels) || !patterns.insert(cell.labels).second) {
      throw BadInput(
          "a search's cells must be different cells of the sweep, of stage verdict, "
          "with the placement search and with their variant in every layer");
    }
    const size_t layers = StandardLayersOf(cell.labels).size();
    if (std::cmp_greater(layers, kMaxSearchLayers)) {
      throw BadInput(std::format("a search takes at most {} layers", kMaxSearchLayers));
    }
    CheckBudget(cell.budget, layers);
  }
  for (CellLabels cell : cells) {
    if (!IsSearched(cell) && cell.stage != kSearchStage) continue;
    cell.stage = kVerdictStage;
    if (patterns.contains(PatternOf(cell))) continue;
    throw BadInput(std::format("{} has runs of a search, but is none of its cells", cell.arm));
  }
}

void CheckUnits(const Reference& against, const std::string& metric,
                const std::vector<CellLabels>& cells) {
  const std::vector<std::vector<size_t>> counterparts = Counterparts(cells, against);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (counterparts[i].empty() || cells[counterparts[i].front()].unit == cells[i].unit) continue;
    throw BadInput(std::format(
        "against {}, {} would be compared across tokenizers or validation texts; let the seeds go "
        "by a task's score, such as wikitext.bits_per_byte",
        NameOf(against), metric));
  }
}

}  // namespace

void CheckDesign(const Design& design, std::vector<CellLabels> cells) {
  if (design.search) {
    CheckSearch(*design.search, cells);
    std::erase_if(cells, [](const CellLabels& cell) { return cell.stage == kSearchStage; });
  }
  for (const CellLabels& cell : cells) {
    if (cell.stage != kVerdictStage && (cell.stage != kTuneStage || !cell.is_tuned())) {
      throw BadInput(
          "a run's stage must be verdict, tune with a tuned value, or search in a search");
    }
    if (IsSearched(cell) && !design.search) {
      throw BadInput("a run has the placement search, but the sweep's design has no search");
    }
    if (cell.is_tuned() && !design.tuning) {
      throw BadInput("a run has a tuned value, but the sweep's design has no tuning");
    }
  }
  if (design.tuning) CheckTuning(*design.tuning, cells);
  CheckQuestion(design, cells);
}

void CheckQuestion(const Design& design, const std::vector<CellLabels>& cells) {
  if (design.against != Reference()) CheckReference(design.against, cells);
  if (!design.seed_rule) return;
  Validate(*design.seed_rule);
  if (TraitsOf(design.seed_rule->metric).per_token && !design.against.axis.empty()) {
    CheckUnits(design.against, design.seed_rule->metric, cells);
  }
}

}  // namespace ablate
