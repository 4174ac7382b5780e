#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/scheduler/load.h"
#include "server/slurm/config.h"
#include "server/slurm/fitting.h"
#include "server/slurm/job.h"

namespace ablate::slurm {

using server::Time;

struct Release {
  JobId job = 0;
  std::string why;
};

struct Decision {
  std::vector<Release> cancel;
  std::vector<int> submit;  // The nodes of each job. The caller stops at the first that fails.
};

// Decides which jobs to submit and to cancel. A pure state machine: it has no clock and runs no
// command. It stores nothing either, since Slurm's list of jobs is all that a new one needs.
// docs/slurm.md has the rules.
class Planner {
 public:
  // Rounds in a row in which a job came to nothing, after which no more are submitted.
  static constexpr int kFailuresToHalt = 3;
  // After that, or after a refusal. The cause may have been an outage, with nobody watching.
  static constexpr std::chrono::hours kHalt{1};
  // After sbatch has had no answer, so that a job that was made all the same can show up.
  static constexpr std::chrono::minutes kSilence{1};

  explicit Planner(Config config);

  // `jobs` is Slurm's list, and `load` was taken after it.
  Decision Decide(Time now, std::span<const Job> jobs, const server::Load& load);
  // To be called for each job of the last decision that was asked for.
  void NoteSubmission(Time now, int nodes, const Submitted& answer);

  // What the user should know: which jobs wait in Slurm's queue, and what has gone wrong.
  std::vector<std::string> Waits() const;
  std::vector<std::string> Problems() const;
  // The job that the problems speak of, whose log says more.
  std::optional<JobId> failed_job() const;
  bool has_jobs() const { return !jobs_.empty(); }

 private:
  using Workers = std::vector<const server::WorkerSummary*>;

  struct Tracked {
    Job job;
    Time last_needed{};
    int64_t progress = 0;  // The load's, before it started.
    std::optional<Time> started;
    bool manned = false;  // No more workers are to come.
    bool proven = false;  // Runs have got further since it was manned.
    bool needed = true;
    std::string released;  // Why it is being cancelled.
  };

  struct Refusal {
    std::string message;
    Time until;
  };

  struct Failures {
    int rounds = 0;
    Time last{};
    JobId job = 0;
    std::string cause;
  };

  void TakeList(std::span<const Job> jobs);
  void Judge(Tracked& tracked, const std::string& state);
  void Follow(Tracked& tracked, const Workers& workers);
  void ProveIfProgressed(Tracked& tracked);
  void CountFailure(JobId job, std::string cause);
  JobRoom RoomOf(const Tracked& tracked, const Workers& workers) const;
  void ReleaseUnneeded(const std::vector<JobRoom>& rooms, const Fit& fit);
  std::set<int> BarredSizes() const;

  const Config config_;
  Time now_{};
  int64_t progress_ = 0;
  std::vector<server::Need> queued_;
  std::map<JobId, Tracked> jobs_;
  std::map<int, Refusal> refusals_;  // By the number of nodes, on which limits may depend.
  std::optional<Refusal> silence_;
  Failures failures_;
};

}  // namespace ablate::slurm
