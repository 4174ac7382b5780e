#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/sweep/candidate.h"

namespace ablate::sweep {

// One seed's runs in order, each under the labels of the first cell that asks for it.
class DistinctRuns {
 public:
  DistinctRuns(const SweepFile& sweep, Notes& notes) : sweep_(sweep), notes_(notes) {}

  // Takes a cell's candidates at one grid point, and labels them with their tuned values unless
  // those make no difference to it. Throws BadInput if only some of the listed ones make none.
  void Add(const Cell& cell, std::vector<Candidate> candidates);

  // Throws BadInput for a named arm that is another's design at every grid point, and for a tuned
  // key that makes no difference to any arm.
  void RequireEveryArm() const;

  const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  void NoteRepeat(const Cell& cell, const CellLabels& repeat, const CellLabels& first);

  const SweepFile& sweep_;
  Notes& notes_;
  std::vector<Candidate> candidates_;
  std::map<std::string, size_t> index_by_key_;
  std::set<const Arm*> kept_arms_;
  std::map<const Arm*, std::string> twins_;  // An arm that it has repeated.
};

}  // namespace ablate::sweep
