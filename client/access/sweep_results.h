#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/render/comparison.h"
#include "common/study/procedures/procedure.h"

namespace ablate {

struct StoredRun {
  std::string id;
  int64_t position = 0;
  int64_t steps = 0;
  RunResult result;  // Without a value.
};

// Reads a sweep's final metrics, in queries that stay within a reader's limits at any size.
class SweepResults {
 public:
  // Throws BadInput unless there is such a sweep.
  SweepResults(Reader read, std::string sweep);

  const Reader& reader() const { return read_; }
  const std::string& sweep() const { return sweep_; }
  // In the sweep's order. Only those that its verdicts rest on, or wait for.
  const std::vector<StoredRun>& runs() const { return runs_; }
  const Design& design() const { return design_; }
  // With tuning, what each arm has tried and chosen at each grid point.
  const std::vector<TunedChoice>& choices() const { return course_.choices; }

  // The reference that the user has named, or else the sweep's own. Throws BadInput.
  Reference ChooseReference(const std::string& named) const;

  // Those that some run has reported, by name.
  std::vector<std::string> Metrics() const;

  // The metric that the user has named, or else that of the sweep's rule for seeds, or else
  // val_loss. Throws BadInput with the nearest name unless it is one of those above or of training.
  std::string ChooseMetric(const std::string& named) const;

  // Without a margin, the rule's metric has the rule's margin, and any other has none. Without a
  // reference, it is the sweep's own.
  Comparison Compare(const std::string& metric, std::optional<double> margin = {},
                     const std::optional<Reference>& against = {}) const;

 private:
  void ReadRuns();
  Results Stored() const;
  // If those values were measured on several kinds of hardware, makes each one's its `evaluation`,
  // and returns true.
  bool SplitByHardware(const std::string& metric, std::vector<RunResult>& values) const;

  Reader read_;
  std::string sweep_;
  std::vector<StoredRun> runs_;
  std::map<CellLabels, int64_t> parameters_;
  std::map<CellLabels, double> shared_initial_values_;
  std::map<CellLabels, std::string> settings_;
  Design design_;
  Course course_;
};

}  // namespace ablate
