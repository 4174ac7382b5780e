#pragma once

#include <chrono>
#include <filesystem>

namespace ablate {

// The results that never reached the coordinator. The next attempt of such a run finds the record
// in its folder, and reports it without training. Several workers may share `dir`. Failures are
// only logged, since the run can be trained again.
class UnreportedResults {
 public:
  static constexpr std::chrono::days kKeepFor{30};

  // Removes those that no attempt has asked for in that time.
  explicit UnreportedResults(std::filesystem::path dir);

  // Moves the record and the models out of `run_dir`, if it has a record. It bears the run's id.
  void Keep(const std::filesystem::path& run_dir) const;
  // Moves them back for this attempt, unless `run_dir` has a record. Either way none stay here.
  void HandTo(const std::filesystem::path& run_dir, int attempt) const;

 private:
  std::filesystem::path dir_;
};

}  // namespace ablate
