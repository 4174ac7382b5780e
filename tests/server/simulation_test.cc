// Drives the real scheduler and the worker's real reconciling through lost, late and repeated
// messages, crashes, partitions, leaps in time and users' commands. ABLATE_SEED=N replays one seed
// and prints what happens; ABLATE_SEEDS=N tries more seeds than usual.

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <format>
#include <iostream>
#include <random>

#include "tests/server/simulation_disk.h"
#include "tests/server/simulation_worker.h"

namespace ablate::server::simulation {
namespace {

constexpr int kSeeds = 1000;
constexpr int kTurns = 400;
constexpr int kRuns = 14;
constexpr int kSweeps = 3;
constexpr int kWorkers = 4;
constexpr Time kLongestDelay{10'000};

SchedulerPolicy Policy() { return {.health = {.strikes = 2, .longest_term = Time(120'000)}}; }

class Simulation {
 public:
  Simulation(int seed, bool verbose)
      : random_(seed),
        verbose_(verbose),
        mixed_devices_(seed % 2 == 0),
        engines_fail_(seed % 3 > 0),
        has_bad_hardware_(seed % 3 == 2),
        some_need_code_(seed % 5 < 2) {
    for (int i = 0; i < kRuns; ++i) names_.push_back(std::format("r{}", i));
    RestartCoordinator();
    for (int i = 0; i < kWorkers; ++i) Reboot(agents_.emplace_back(Agent{.id = {Worker(i)}}));
    Command(RandomSweep());
  }

  const Disk& disk() const { return disk_; }

  void Misbehave() {
    Agent& agent = agents_[Below(kWorkers)];
    const int dice = Below(100);
    if (dice < 75) {
      Turn(agent);
    } else if (dice < 82) {
      PassTime(Time(Below(2500)));
    } else if (dice < 88) {
      DeliverLate();
    } else if (dice < 92) {
      AskForSomething();
    } else if (dice < 95) {
      HarmEngine(agent);
    } else {
      Harm(agent);
    }
  }

  // With faults over, all work must end that the workers could hold.
  void Recover() {
    faults_ = false;
    for (Agent& agent : agents_) {
      agent.frozen = agent.cut_off = false;
      Deliver(DrainWorkers{{agent.id.name}, true});
    }
    for (int i = 0; i < kSweeps; ++i) Deliver(SteerSweep{Steering::kResume, std::format("s{}", i)});
    for (int round = 0; !Unfinished().empty(); ++round) {
      Require(round < 500, "it never ends", Unfinished());
      for (Agent& agent : agents_) Turn(agent);
      PassTime(Time(4000));
    }
  }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  bool Unlucky(size_t one_in) { return faults_ && Below(one_in) == 0; }
  static std::string Worker(int index) { return std::format("w{}", index); }

  void Note(std::string_view what, const std::string& subject) const {
    if (verbose_) std::cout << now_.count() << " ms: " << subject << ' ' << what << '\n';
  }

  void Deliver(const Input& input) {
    const Effects effects = scheduler_->Apply(now_, input);
    if (effects.empty()) return;
    for (const Effect& effect : effects) Observe(effect);
    disk_.Commit(input, effects);
    disk_.Check(*scheduler_);
  }

  void Observe(const Effect& effect) {
    if (const auto* started = std::get_if<AttemptStarted>(&effect)) {
      const Execution& execution = started->attempt.execution;
      gangs_[{started->run, started->attempt.number}] = {
          execution.ranks, execution.micro_batch, scheduler_->FindRun(started->run)->saved_step,
          started->attempt.evaluations.digests()};
      for (const Rank& rank : started->attempt.ranks) Note(rank.worker.name, started->run + " on");
    } else if (const auto* ended = std::get_if<AttemptEnded>(&effect)) {
      Note(ended->outcome + " " + ended->message, ended->run);
      Require(engines_fail_ || ended->outcome != "crashed", "a retry was spent for no crash",
              ended->run);
    } else if (const auto* forgotten = std::get_if<RunForgotten>(&effect)) {
      *std::ranges::find(names_, forgotten->id) += '+';
    }
  }

  // True if the request arrived. It may also arrive later, and more than once.
  bool Send(const Agent& agent, const Input& input) {
    if (agent.cut_off) return false;
    if (Unlucky(5)) late_.emplace_back(now_, input);
    if (Unlucky(10)) return false;
    Deliver(input);
    return true;
  }

  void DeliverLate() {
    std::erase_if(late_, [&](const auto& sent) { return now_ - sent.first > kLongestDelay; });
    if (!late_.empty()) Deliver(late_[Below(late_.size())].second);
  }

  void Turn(Agent& agent) {
    if (agent.frozen) return;
    if (scheduler_->pool().IsRetired(agent.id)) Reboot(agent);
    if (!agent.reply && Send(agent, WorkerPolled{agent.id, agent.offer}) && !Unlucky(10)) {
      agent.reply = AssignmentsOf(agent.id);
    }
    if (agent.reply && !Unlucky(5)) agent.assignments = *std::exchange(agent.reply, std::nullopt);
    agent.FollowAssignments(gangs_);

    bool idle = true;
    for (Process& process : agent.processes) {
      if (IsBroken(agent, process)) process.End(Outcome::kCrashed);
      const bool doubles_up = process.local.slot >= agent.offer.sites();
      if (engines_fail_ && doubles_up && Unlucky(10)) process.End(Outcome::kOutOfMemory);
      process.Work();
      while (!process.outbox.empty()) {
        const bool current = scheduler_->IsCurrent(agent.id, process.id());
        if (!Send(agent, process.outbox.front()) || Unlucky(10)) break;
        process.local.stale = !current;
        process.outbox.pop_front();
      }
      idle = idle && process.local.phase == RankPhase::kEnded && process.outbox.empty();
    }
    if (agent.offer.draining && idle) {
      Send(agent, WorkerLeft{agent.id});
      Reboot(agent);
    }
  }

  bool IsBroken(const Agent& agent, const Process& process) const {
    if (!faults_ || !has_bad_hardware_) return false;
    return &agent == &agents_.back() ||
           (&agent == &agents_.front() && agent.offer.SiteOf(process.local.slot) == 0);
  }

  std::vector<Assignment> AssignmentsOf(const WorkerId& worker) const {
    std::vector<Assignment> assignments;
    for (const RankId& id : scheduler_->RanksOf(worker)) {
      const Attempt& attempt = *scheduler_->FindRun(id.run)->attempt;
      assignments.push_back({.id = {id.run, id.attempt, id.rank},
                             .slot = attempt.ranks[id.rank].slots.front(),
                             .stop = attempt.stop});
    }
    return assignments;
  }

  void PassTime(Time time) {
    now_ += time;
    for (Agent& agent : agents_) agent.PassTime(time);
    Deliver(TimePassed{});
  }

  void Reboot(Agent& agent) {
    Note("starts", agent.id.name);
    for (Process& process : agent.processes) process.End(Outcome::kCrashed);
    agent = {.id = {agent.id.name, std::to_string(++lives_)},
             .offer = {.host = std::format("h{}", Below(3)),
                       .slots = 1 + Below(3),
                       .device = mixed_devices_ && Below(2) == 0 ? "cuda" : "cpu",
                       .threads_per_slot = 1 + Below(2),
                       .device_model = mixed_devices_ && Below(4) == 0 ? "old" : "new",
                       .allows_code = Below(2) == 0}};
    if (agent.offer.device != kCuda) return;
    for (int gpu = Below(agent.offer.slots); gpu >= 0; --gpu) {
      agent.offer.gpus.push_back(std::to_string(gpu));
    }
  }

  void RestartCoordinator() {
    Note("starts", "the coordinator");
    late_.clear();  // Their connections are gone.
    scheduler_.emplace(Policy(), disk_.Load(), now_);
    disk_.Check(*scheduler_);
  }

  void Harm(Agent& agent) {
    const int dice = Below(20);
    if (dice < 8) {
      for (Agent& each : agents_) {
        if (Below(2) == 0) each.frozen = each.cut_off = false;
      }
    } else if (dice < 10) {
      Note("freezes", agent.id.name);
      agent.frozen = true;
    } else if (dice < 12) {
      Note("is cut off", agent.id.name);
      agent.cut_off = true;
    } else if (dice < 14) {
      Reboot(agent);
      agent.frozen = Below(2) == 0;  // Its machine stays down for a while.
    } else if (dice < 15) {
      Note("shuts down", agent.id.name);
      agent.offer.draining = true;
    } else if (dice < 16) {
      agent.PassTime(kStopGrace);  // Its clock alone leaps.
    } else if (dice < 18) {
      now_ += Time(Below(50'000));  // The coordinator's does.
      Deliver(TimePassed{});
    } else {
      if (Below(2) == 0) scheduler_->Apply(now_, RandomSweep());  // It dies before the commit.
      RestartCoordinator();
    }
  }

  void HarmEngine(Agent& agent) {
    if (!engines_fail_ || agent.processes.empty()) return;
    Process& process = agent.processes[Below(agent.processes.size())];
    const int dice = Below(10);
    if (dice < 4) {
      process.End(Outcome::kCrashed);
    } else if (dice < 6) {
      process.End(dice == 4 ? Outcome::kOutOfMemory : Outcome::kRefused);
    } else if (dice == 6) {
      process.gang->signalled = true;
    } else if (process.gang->joined == process.gang->ranks && !process.gang->verdict) {
      if (dice == 7) process.gang->verdict = Outcome::kDiverged;
      process.gang->broken = process.gang->broken || process.gang->ranks > 1;
    }
  }

  // A client whose reply is lost asks again.
  void Command(const Input& input) {
    do {
      Deliver(input);
    } while (Unlucky(4));
  }

  void AskForSomething() {
    const std::string sweep = std::format("s{}", Below(kSweeps));
    const std::string run = names_[Below(kRuns)];
    const std::vector<std::string> worker = {Worker(Below(kWorkers))};
    const auto commands = std::to_array<Input>(
        {SteerSweep{Steering::kCancel, sweep}, SteerRun{Steering::kCancel, run},
         SteerSweep{Steering::kPause, sweep}, SteerRun{Steering::kPause, run},
         SteerSweep{Steering::kResume, sweep}, SteerRun{Steering::kResume, run},
         SteerSweep{Steering::kRetry, sweep}, SteerRun{Steering::kRetry, run}, ForgetRuns{names_},
         DrainWorkers{worker}, DrainWorkers{worker, true}, RemoveSweep{sweep}});
    if (Below(8) == 0) return Extend(RandomSweep());
    if (Below(6) == 0)
      return Command(SteerSweep{static_cast<Steering>(Below(4)), sweep, ArmOf(run)});
    Command(Below(5) < 2 ? RandomSweep() : commands.at(Below(commands.size())));
  }

  // As adaptive seeds do.
  void Extend(SweepSubmitted more) {
    const auto sweep = scheduler_->sweeps().find(more.name);
    if (sweep == scheduler_->sweeps().end()) return;
    std::erase_if(more.runs, [&](const SweepSubmitted::Wanted& run) {
      return std::ranges::count(sweep->second.runs, run.id, &Run::id) > 0;
    });
    Deliver(SweepExtended{more.name, more.runs});
  }

  SweepSubmitted RandomSweep() {
    constexpr std::array kDevices = {"auto", "auto", "auto", "auto", "cpu", "cuda"};
    constexpr std::array kRanks = {1, 1, 1, 2, 2, 3, 5};
    const Execution execution{.micro_batch = 2,
                              .ranks = kRanks.at(Below(kRanks.size())),
                              .threads = Below(2) == 0 ? 0 : Below(4),
                              .device = kDevices.at(Below(kDevices.size()))};
    SweepSubmitted sweep{.name = std::format("s{}", Below(kSweeps)), .priority = Below(3) / 2};
    std::vector<std::string> digests;
    for (int count = Below(4); count > 0; --count) digests.push_back(std::format("e{}", Below(4)));
    const Suite suite(digests);
    for (const std::string& name : names_) {
      if (Below(2) == 0) {
        sweep.runs.insert(sweep.runs.begin() + Below(sweep.runs.size() + 1),
                          {name, kSteps, execution, suite, NeedsCode(name), ArmOf(name)});
      }
    }
    return sweep;
  }

  static std::string ArmOf(const std::string& run) { return run[1] % 2 == 0 ? "even" : "odd"; }
  bool NeedsCode(const std::string& run) const { return some_need_code_ && run[1] % 3 == 0; }

  // Worked out from the workers themselves, not by the scheduler.
  bool CouldHold(const Execution& execution, bool needs_code) const {
    std::map<std::string, int> ranks_by_model;
    for (const Agent& agent : agents_) {
      const Offer& offer = agent.offer;
      if (execution.device == kCuda && offer.device != kCuda) continue;
      if (needs_code && !offer.allows_code) continue;
      int slots = 1;
      while (offer.device == kCpu && slots < offer.slots &&
             slots * offer.threads_per_slot < execution.threads) {
        ++slots;
      }
      int& ranks = ranks_by_model[offer.device + offer.device_model];
      const bool on_gpus = offer.device == kCuda && execution.device != kCpu;
      ranks += on_gpus ? static_cast<int>(offer.gpus.size()) : offer.slots / slots;
      if (ranks >= execution.ranks) return true;
    }
    return false;
  }

  // A run or a worker that still has something to do, or "".
  std::string Unfinished() const {
    for (const auto& [id, run] : disk_.runs()) {
      const Execution needs =
          run.has_result() ? Execution{.device = run.settled.device} : run.settled;
      const bool hopeless = !CouldHold(needs, NeedsCode(id)) && scheduler_->IsInfeasible(run);
      if (run.attempt || (!HasEnded(run.state) && !hopeless)) return id;
    }
    for (const Agent& agent : agents_) {
      if (!agent.processes.empty()) return agent.id.name;
    }
    return "";
  }

  std::mt19937 random_;
  const bool verbose_;
  const bool mixed_devices_;
  const bool engines_fail_;
  // The last worker crashes all that it starts, and so does the first one's first site.
  const bool has_bad_hardware_;
  const bool some_need_code_;
  bool faults_ = true;
  Time now_{};
  int lives_ = 0;
  std::vector<std::string> names_;  // Of runs. One that is forgotten makes way for a new one.
  std::optional<Scheduler> scheduler_;
  Disk disk_;
  Gangs gangs_;
  std::vector<Agent> agents_;
  std::vector<std::pair<Time, Input>> late_;
};

std::optional<int> NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? std::nullopt : std::optional(std::stoi(text));
}

TEST(SimulationTest, InvariantsHoldAndFeasibleWorkEnds) {
  const std::optional<int> replay = NumberIn("ABLATE_SEED");
  const int end = replay ? *replay + 1 : std::max(kSeeds, NumberIn("ABLATE_SEEDS").value_or(0));
  std::map<std::string, int> counts;
  for (int seed = replay.value_or(0); seed < end; ++seed) {
    try {
      Simulation simulation(seed, replay.has_value());
      for (int turn = 0; turn < kTurns; ++turn) simulation.Misbehave();
      simulation.Recover();
      for (const auto& [what, count] : simulation.disk().counts()) counts[what] += count;
    } catch (const std::exception& error) {
      FAIL() << error.what() << "; replay with ABLATE_SEED=" << seed;
    }
  }
  if (replay) return;
  for (const char* what : {"succeeded",
                           "result of a gang",
                           "diverged",
                           "interrupted",
                           "preempted",
                           "lost",
                           "crashed",
                           "out_of_memory",
                           "refused",
                           "set aside",
                           "back in service",
                           "retry given back",
                           "shared a GPU",
                           "out of memory while sharing",
                           "took a shared GPU whole",
                           "forgotten",
                           "removed",
                           "extended",
                           "extended while paused",
                           "extended a cancelled arm",
                           "rank with code",
                           "evaluation succeeded",
                           "evaluation interrupted",
                           "evaluation preempted",
                           "evaluation lost",
                           "evaluation crashed",
                           "evaluation refused"}) {
    std::cout << what << ": " << counts[what] << '\n';
    EXPECT_GE(counts[what], 20) << "the simulation hardly reaches: " << what;
  }
}

}  // namespace
}  // namespace ablate::server::simulation
