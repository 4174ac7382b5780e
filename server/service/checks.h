#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ablate/events.h"
#include "ablate/v1/sweep_service.pb.h"
#include "server/coordinator/datasets.h"
#include "server/scheduler/model.h"
#include "server/store/store.h"

// Nothing that a request holds is trusted until it has passed here. All throw BadInput.
namespace ablate::server {

void CheckRange(std::string_view field, int64_t value, int64_t low, int64_t high);

// One line of text that is not empty.
void CheckName(std::string_view field, std::string_view name, size_t max_bytes = 255);

void Check(const WorkerId& worker);
void Check(const Offer& offer);

// Also shortens a long message.
Event ParseCheckedEvent(std::string_view line);

// Collects the runs of a submission as they arrive. While it lives, gc spares their datasets
// and evaluations.
class SubmissionReader {
 public:
  explicit SubmissionReader(Datasets& datasets) : datasets_(datasets) {}

  // Suites are numbered from 1, in the order they come.
  void AddSuite(std::vector<std::string> digests);
  void Add(const v1::SweepRun& run);
  // Whether it fits the runs, once they have all been added.
  void Check(const Design& design) const;
  const std::vector<RunDefinition>& runs() const { return runs_; }

 private:
  RunDefinition Define(const v1::SweepRun& wire);

  Datasets::Hold datasets_;
  std::set<std::string> ids_;
  std::map<CellLabels, std::set<uint64_t>> seeds_;
  // By a run's fields that name it. The labels hold for each spec that differs in its seed alone.
  std::map<std::array<std::string, 4>, std::pair<RunSpec, std::shared_ptr<const CellLabels>>>
      cells_;
  size_t bytes_ = 0;
  std::vector<Suite> suites_ = {Suite()};
  std::vector<RunDefinition> runs_;
  // The last run's, which most runs share.
  std::string execution_text_;
  Execution execution_;
};

}  // namespace ablate::server
