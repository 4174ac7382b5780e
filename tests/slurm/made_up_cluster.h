#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/slurm/planner.h"

namespace ablate::slurm {

// A Slurm and a scheduler of a few lines each, around the real planner. Time passes in rounds.
class MadeUpCluster {
 public:
  static constexpr Time kRound = std::chrono::seconds(10);

  struct Node {
    bool connected = false;
    int busy = 0;
  };
  struct Allocation {
    Job job;
    int age = 0;  // Rounds in its phase.
    std::vector<Node> nodes;
  };
  struct Work {
    int ranks = 1;
    int rounds = 1;                               // That it still needs.
    std::vector<std::pair<JobId, size_t>> slots;  // A job and a node for each rank, while it runs.
  };

  explicit MadeUpCluster(const Config& config) : config_(config), planner_(config) {}

  int queue_rounds = 1;
  int wall_rounds = 1000;
  bool workers_call = true;
  bool runs_advance = true;
  int widest_accepted = 1000;
  bool loses_answers = false;

  std::map<JobId, Allocation> jobs;
  std::vector<Work> runs;
  std::vector<int> asked;  // The nodes of each call of sbatch.

  void Restart() { planner_.emplace(config_); }
  std::vector<std::string> Waits() const { return planner_->Waits(); }
  std::vector<std::string> Problems() const { return planner_->Problems(); }

  int LiveNodes() const {
    int nodes = 0;
    for (const auto& [id, each] : jobs) {
      if (each.job.phase != JobPhase::kEnded) nodes += each.job.nodes;
    }
    return nodes;
  }

  void Enter(JobId id, JobPhase phase, const std::string& state) {
    Allocation& each = jobs.at(id);
    each.job.phase = phase;
    each.job.state = state;
    each.age = 0;
    for (size_t node = 0; node < each.nodes.size(); ++node) Disconnect(id, node);
  }

  void Disconnect(JobId id, size_t node) {
    jobs.at(id).nodes.at(node).connected = false;
    for (Work& run : runs) {
      if (std::ranges::count(run.slots, std::pair(id, node)) > 0) Vacate(run);
    }
  }

  // Returns how many jobs were cancelled under a run.
  int Pass(int rounds) {
    int interrupted = 0;
    for (; rounds > 0; --rounds) {
      now_ += kRound;
      std::vector<Job> list;
      for (auto& [id, each] : jobs) {
        Age(each);
        list.push_back(each.job);
      }
      Schedule();
      const Decision decision = planner_->Decide(now_, list, Observe());
      for (const Release& release : decision.cancel) {
        interrupted += std::ranges::any_of(jobs.at(release.job).nodes, &Node::busy) ? 1 : 0;
        Enter(release.job, JobPhase::kEnding, "CANCELLED");
      }
      for (const int nodes : decision.submit) {
        const Submitted answer = Submit(nodes);
        planner_->NoteSubmission(now_, nodes, answer);
        if (answer.kind != Submitted::Kind::kAccepted) break;
      }
    }
    return interrupted;
  }

 private:
  Submitted Submit(int nodes) {
    asked.push_back(nodes);
    if (nodes > widest_accepted) return {.kind = Submitted::Kind::kRefused, .message = "too wide"};
    const auto id = static_cast<JobId>(jobs.size() + 1);
    jobs[id] = {.job = {.id = id, .nodes = nodes, .state = "PENDING"},
                .nodes = std::vector<Node>(nodes)};
    return loses_answers ? Submitted{.kind = Submitted::Kind::kUnanswered} : Submitted{.id = id};
  }

  void Age(Allocation& each) {
    const Job job = each.job;
    ++each.age;
    if (job.phase == JobPhase::kWaiting && each.age >= queue_rounds) {
      Enter(job.id, JobPhase::kRunning, "RUNNING");
    } else if (job.phase == JobPhase::kRunning && each.age >= wall_rounds) {
      Enter(job.id, JobPhase::kEnding, "TIMEOUT");
    } else if (job.phase == JobPhase::kRunning && each.age == 1) {
      for (Node& node : each.nodes) node.connected = workers_call;
    } else if (job.phase == JobPhase::kEnding && each.age >= 2) {
      Enter(job.id, JobPhase::kEnded, job.state);
    }
  }

  void Vacate(Work& run) {
    for (const auto& [id, node] : run.slots) --jobs.at(id).nodes[node].busy;
    run.slots.clear();
  }

  void Schedule() {
    for (Work& run : runs) {
      if (run.slots.empty() || !runs_advance) continue;
      ++progress_;
      if (--run.rounds == 0) Vacate(run);
    }
    std::erase_if(runs, [](const Work& run) { return run.rounds == 0; });
    std::vector<std::pair<JobId, size_t>> free;
    for (const auto& [id, each] : jobs) {
      for (size_t node = 0; node < each.nodes.size(); ++node) {
        if (!each.nodes[node].connected) continue;
        free.insert(free.end(), config_.slots_per_node - each.nodes[node].busy, {id, node});
      }
    }
    for (Work& run : runs) {
      if (!run.slots.empty() || std::ssize(free) < run.ranks) continue;
      run.slots.assign(free.end() - run.ranks, free.end());
      free.resize(free.size() - run.ranks);
      for (const auto& [id, node] : run.slots) ++jobs.at(id).nodes[node].busy;
    }
  }

  server::Load Observe() const {
    server::Load load{.progress = progress_};
    for (const Work& run : runs) {
      if (run.slots.empty())
        load.queued.push_back({.device = "auto", .ranks = run.ranks, .runs = 1});
    }
    for (const auto& [id, each] : jobs) {
      for (const Node& node : each.nodes) {
        if (!node.connected) continue;
        server::WorkerSummary& worker = load.workers.emplace_back();
        worker.offer.slots = config_.slots_per_node;
        worker.offer.allocation = std::to_string(id);
        worker.busy_slots = node.busy;
      }
    }
    return load;
  }

  const Config config_;
  std::optional<Planner> planner_;
  Time now_{};
  int64_t progress_ = 0;
};

}  // namespace ablate::slurm
