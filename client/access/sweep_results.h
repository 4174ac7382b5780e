#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/render/comparison.h"
#include "common/base/error.h"
#include "common/study/procedures/procedure.h"

namespace ablate {

struct StoredRun {
  std::string id;
  int64_t position = 0;
  int64_t steps = 0;
  RunResult result;  // Without a value.
};

// As the user has typed them.
struct Selection {
  std::string against;            // An arm or KEY=VALUE. Empty for the sweep's own reference.
  std::vector<std::string> only;  // Each is KEY=VALUE, and leaves out that axis's other values.
};

// The losses were asked for, but they cannot stand in one table.
class SeveralUnits : public BadInput {
 public:
  using BadInput::BadInput;
};

// Reads a sweep's final metrics, in queries that stay within a reader's limits at any size.
class SweepResults {
 public:
  // Throws BadInput unless there is such a sweep, and it has what `selection` names.
  SweepResults(Reader read, std::string sweep, const Selection& selection = {});

  const Reader& reader() const { return read_; }
  const std::string& sweep() const { return sweep_; }
  // In the sweep's order. Only those that its verdicts rest on, or wait for.
  const std::vector<StoredRun>& runs() const { return runs_; }
  const Design& design() const { return design_; }
  // With tuning, what each arm has tried and chosen at each grid point.
  const std::vector<TunedChoice>& choices() const { return course_.choices; }
  // With a search, what it has tried and found at each grid point.
  const std::vector<SearchRecord>& searches() const { return course_.searches; }

  // Those that some run has reported, by name, without losses in several units.
  std::vector<std::string> Metrics() const;

  // The metric that the user has named, or else that of the sweep's rule for seeds, or else
  // val_loss. Throws BadInput with the nearest name unless it is one of those above or of training.
  // In place of a loss in several units, it takes a task's bits per byte if the user has named no
  // metric, and else throws SeveralUnits.
  std::string ChooseMetric(const std::string& named) const;

  // Without a margin, the metric of the rule or of a search has its margin, and any other none.
  Comparison Compare(const std::string& metric, std::optional<double> margin = {}) const;

 private:
  void ReadRuns();
  void ReadReportedFacts();
  void KeepOnly(const std::string& grid_value);
  std::vector<CellLabels> Cells() const;
  bool IsLossInSeveralUnits(const std::string& metric) const;
  std::string MetricNamed(const std::string& named) const;
  Results Stored() const;
  // If those values were measured on several kinds of hardware, makes each one's its `evaluation`,
  // and returns true.
  bool SplitByHardware(const std::string& metric, std::vector<RunResult>& values) const;

  Reader read_;
  std::string sweep_;
  std::vector<StoredRun> runs_;
  std::map<CellLabels, CellFacts> facts_;
  Design design_;
  Course course_;
  Reference against_;
  bool has_several_units_ = false;
};

}  // namespace ablate
