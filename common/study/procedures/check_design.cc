#include <algorithm>
#include <format>
#include <functional>
#include <iterator>
#include <set>

#include "common/base/error.h"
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

void CheckDesign(const Design& design, const std::vector<CellLabels>& cells) {
  for (const CellLabels& cell : cells) {
    if (cell.stage != kVerdictStage && (cell.stage != kTuneStage || !cell.is_tuned())) {
      throw BadInput("a run's stage must be verdict, or tune with a tuned value");
    }
    if (cell.is_tuned() && !design.tuning) {
      throw BadInput("a run has a tuned value, but the sweep's design has no tuning");
    }
  }
  if (design.tuning) CheckTuning(*design.tuning, cells);
  if (design.against != Reference()) CheckReference(design.against, cells);
  if (!design.seed_rule) return;
  Validate(*design.seed_rule);
  if (TraitsOf(design.seed_rule->metric).per_token && !design.against.axis.empty()) {
    CheckUnits(design.against, design.seed_rule->metric, cells);
  }
}

}  // namespace ablate
